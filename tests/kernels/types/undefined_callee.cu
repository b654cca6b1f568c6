// Call to an undefined function that only the optimiser removes: -G -cubin fails, -G -ptx does not.
// Right result: builds and binds.
extern __device__ void missing();
__device__ inline int two() { return 2; }
extern "C" __global__ void k(int* o) {
  if (two() != 2) missing();
  *o = 1;
}
