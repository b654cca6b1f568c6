// Kernel-only attributes (sm_90).
// Right result: 4 kernels equal to the whole build.
struct S {
  int a[8];
};
extern "C" __global__ void a(const __grid_constant__ S s, int* o) { *o = s.a[*o]; }
extern "C" __global__ void __cluster_dims__(2, 1, 1) b(int* o) { *o = 2; }
extern "C" __launch_bounds__(128, 2) __global__ void c(int* o) { *o = 3; }
extern "C" __global__ void __maxnreg__(32) d(int* o) { *o = 4; }
