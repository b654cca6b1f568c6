// File-static global written by one kernel, read by another; units have identical code but separate
// copies.
// Right result: not split; b returns what a stored.
static __device__ int state;
extern "C" __global__ void a(int* o) { state = *o; }
extern "C" __global__ void b(int* o) { *o = state; }
