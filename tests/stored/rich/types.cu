#include <shapes.cuh>

__device__ int counter;
__constant__ Shape favourite;
extern __device__ const float scale = SCALE;

struct Virtual { virtual __device__ int get() { return 1; } };

extern "C" __global__ void __launch_bounds__(128, 2) draw(Shape shape, const void* from, size_t n, float* out) {
  int idle;
  __shared__ float tile[32];
  tile[threadIdx.x] = shape.bits.real * scale + favourite.corner.x;
  __syncthreads();
  out[n] = tile[1] + *(const float*)from + counter++;
}

template <int N> __global__ void __maxnreg__(40) fill(int* out) { *out = N; }

extern "C" __global__ void unwrapped(int Shape::*member, void (Virtual::*method)(), long double wide) {}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void __cluster_dims__(2, 1, 1) clustered() {}
#endif
