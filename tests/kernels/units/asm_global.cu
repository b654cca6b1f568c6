// `a` then `b` leaves 1 in o[0].
__device__ __noinline__ unsigned next_id() {
  unsigned id;
  asm volatile("{ .global .u32 counter; atom.global.add.u32 %0, [counter], 1; }" : "=r"(id));
  return id;
}
__device__ unsigned same(unsigned x) { return x; }
extern "C" __global__ void a(unsigned* o) { next_id(); }
#include "filler.cuh"
extern "C" __global__ void b(unsigned* o) { o[0] = same(next_id()); }
