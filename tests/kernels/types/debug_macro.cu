// -G defines __CUDACC_DEBUG__, so -G on the .cu sees other code than -G on the .cup.
// Right result: one kernel, rel(int*).
#ifdef __CUDACC_DEBUG__
extern "C" __global__ void dbg(float* o) {}
#else
extern "C" __global__ void rel(int* o) {}
#endif
