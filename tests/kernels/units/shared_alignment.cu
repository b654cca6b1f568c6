// `b` leaves 0 in o[0], since the whole file aligns `smem` to 1024.
extern "C" __global__ void a(unsigned* o) {
  extern __shared__ __align__(1024) char smem[];
  o[1] = (unsigned)__cvta_generic_to_shared(smem);
}
#include "filler.cuh"
extern "C" __global__ void b(unsigned* o) {
  __shared__ volatile int fixed[3];
  extern __shared__ char smem[];
  fixed[o[2]] = 1;
  volatile unsigned at = (unsigned)__cvta_generic_to_shared(smem);
  o[0] = at % 1024;
}
