// Host launchers, forward declarations, templates, address-of-kernel.
// Right result: 6 kernels equal to the whole build.
extern "C" __global__ void a(int*);
extern "C" __global__ void a(int* o) { *o = 1; }
static __global__ void b(int* o, int n = 3) { *o = n; }
namespace {
__global__ void c(int* o) { *o = 3; }
}  // namespace
template <class T, int N>
__global__ void t(T* o) {
  for (int i = 0; i < N; i++) o[i] *= N;
}
template <>
__global__ void t<char, 1>(char* o) {
  *o = '}';
}
template __global__ void t<int, 2>(int*);
void go(int* o) {
  a<<<1, 1>>>(o);
  b<<<1, 1>>>(o);
  c<<<1, 1>>>(o);
  t<float, 4><<<1, 1>>>((float*)o);
  cudaFuncSetAttribute(a, cudaFuncAttributeMaxDynamicSharedMemorySize, 1);
}
