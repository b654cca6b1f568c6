// Parameters missing from DWARF when the body is unreachable or a __grid_constant__ is unused.
// Right result: all kernels have (s,o).
struct S {
  int a;
  double b;
};
#define K extern "C" __global__ void
K unreach(S s, int* o) { __builtin_unreachable(); }
K trap(S s, int* o) { __trap(); }
K trap_unreach(S s, int* o) {
  __trap();
  __builtin_unreachable();
}
K spin(S s, int* o) { for (;;); }
K assume0(S s, int* o) { __builtin_assume(false); }
K gc(const __grid_constant__ S s, int* o) { *o = 1; }
K gc_dead(const __grid_constant__ S s, int* o) {
  if (false) *o = s.a;
}
K gc_void(const __grid_constant__ S s, int* o) { (void)s; }
