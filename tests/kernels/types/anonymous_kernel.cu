// Anonymous-namespace kernel names embed a hash of the path and sometimes the pid.
// Right result: same bytes from any directory, on every run.
namespace {
__global__ void c(int* o) { *o = 3; }
}  // namespace
static __global__ void s(int* o) { *o = 4; }
namespace {
struct L {
  int a;
};
}  // namespace
template <class T>
__global__ void t(T* o) {
  o->a = 1;
}
static void go() { t<L><<<1, 1>>>(0); }
#ifdef EXT
extern "C" __global__ void ext() {}
#endif
