#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

extern "C" __global__ void add(size_t n, float amount, const float* x, float* y) {
  size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (i < n) y[i] = (x ? x[i] : 0) + amount;
}

extern "C" __global__ void scalars(signed char a, unsigned short b, long long c, size_t d, bool e,
                                   __half f, __nv_bfloat16 g, __nv_fp8_e4m3 h, __nv_fp8_e5m2 i,
                                   double j, __int128 k, float4 l, double* out) {
  double all[] = {double(a), double(b), double(c), double(d), double(e),       float(f),
                  float(g),  float(h),  float(i),  j,         double(k >> 64), l.w};
  for (double value : all) *out++ = value;
}

extern "C" __global__ void copy_byte(const void* from, void* to) {
  *static_cast<char*>(to) = *static_cast<const char*>(from);
}

extern "C" __global__ void copy_vector(const float4* from, float4* to) { *to = *from; }

extern "C" __global__ void mark_last(size_t n, size_t* last) {
  size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (i == n - 1) *last = i;
}

// Takes about `microseconds`, so that work which is not ordered behind it gets ahead.
extern "C" __global__ void slow_fill(unsigned microseconds, float value, float* y) {
  for (unsigned waited = 0; waited < microseconds; waited += 100) __nanosleep(100000);
  y[threadIdx.x] = value;
}

extern "C" __global__ void fetch(cudaTextureObject_t texture, float* y) {
  *y = tex1Dfetch<float>(texture, 2);
}
