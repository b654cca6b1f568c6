extern __device__ float times(float a, float b);

extern "C" __global__ void scale(int n, float factor, const float* x, float* y) {
  __shared__ float staged[32];
  staged[31 - threadIdx.x % 32] = threadIdx.x < n ? x[threadIdx.x] : 0;
  __syncthreads();
  if (threadIdx.x < n) y[threadIdx.x] = times(staged[31 - threadIdx.x], factor);
}
