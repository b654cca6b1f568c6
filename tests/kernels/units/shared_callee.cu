// Shared __noinline__ callee called with a different constant per kernel.
// Right result: the machine code of the whole build, which fits `f` to both callers.
static __device__ __noinline__ float f(const float* p, int n) {
  float s = 0;
  for (int i = 0; i < n; i++) s += p[i];
  return s;
}
extern "C" __global__ void a(float* o) { *o = f(o, 4); }
extern "C" __global__ void b(float* o) {
  __shared__ float s[64];
  s[threadIdx.x] = *o;
  __syncthreads();
  *o = f(s, 64);
}
