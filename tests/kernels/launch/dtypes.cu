#include <cuda_fp16.h>

#define SCALE(T, Factor, suffix)                                                    \
  extern "C" __global__ void scale_##suffix(int n, Factor by, const T* x, T* y) { \
    if (threadIdx.x < n) y[threadIdx.x] = T(Factor(x[threadIdx.x]) * by);           \
  }
SCALE(float, float, f32)
SCALE(double, double, f64)
SCALE(__half, float, f16)

#define CAST(From, To, suffix) \
  extern "C" __global__ void cast_##suffix(const From* x, To* y) { *y = (To)*x; }
CAST(float, unsigned char, f32_u8)
CAST(unsigned char, double, u8_f64)

template <class T, int N>
__global__ void sum(const T* x, T* total) {
  for (int i = 0; i < N; i++) *total += x[i];
}
template __global__ void sum<int, 64>(const int*, int*);
