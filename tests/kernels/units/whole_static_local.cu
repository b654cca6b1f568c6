// Static local in a shared callee. Right result: do NOT split; b returns what a stored.
static __device__ int& slot() {
  static int s;
  return s;
}
extern "C" __global__ void a(int* o) { slot() = *o; }
extern "C" __global__ void b(int* o) { *o = slot(); }
