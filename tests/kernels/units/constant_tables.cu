// Read-only tables. Right result: may split; code equals the whole build.
static __constant__ const int t1[4] = {1, 2, 3, 5};
static __constant__ const int t2[4] = {7, 8, 9, 11};
static const __device__ int t3[4] = {3, 1, 4, 1};
extern "C" __global__ void a(int* o) { *o = t1[*o]; }
extern "C" __global__ void b(int* o) { *o = t2[*o] + t3[o[1]]; }
