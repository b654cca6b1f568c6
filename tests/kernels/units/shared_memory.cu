// Two `extern __shared__` arrays after a variable that both kernels share. The file splits.
__shared__ int common[3];
extern "C" __global__ void a(int* o) {
  extern __shared__ __align__(1024) int s1[];
  common[*o] = 1;
  s1[*o] = 2;
  __syncthreads();
  *o = s1[1] + common[1];
}
extern "C" __global__ void b(int* o) {
  extern __shared__ __align__(1024) int s2[];
  common[*o] = 1;
  s2[*o] = 2;
  __syncthreads();
  *o = s2[1] + common[1];
}
