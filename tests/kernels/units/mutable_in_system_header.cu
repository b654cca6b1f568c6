// With `-isystem system`, `a` then `b` leaves 1 in o[0].
#include <counter.h>
__device__ const Counter counter = {0};
extern "C" __global__ void a(unsigned* o) { counter.next(); }
#include "filler.cuh"
extern "C" __global__ void b(unsigned* o) { o[0] = counter.next(); }
