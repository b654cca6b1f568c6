// One kernel stores a device function pointer and a vtable pointer, another calls them. No mutable
// global.
// Right result: not split.
struct B {
  __device__ virtual int f() { return 1; }
};
__device__ int g(int x) { return x * 3; }
typedef int (*F)(int);
extern "C" __global__ void a(F* p, B** b) {
  *p = g;
  *b = new B;
}
extern "C" __global__ void b(F* p, B** b, int* o) { *o = (*p)(*o) + (*b)->f(); }
