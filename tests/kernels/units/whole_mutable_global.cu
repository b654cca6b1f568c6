// Mutable __device__ global and host-written __constant__.
// Right result: not split (each unit would get its own copy).
__device__ int counter;
__constant__ float scale;
extern "C" __global__ void a(int* o) { atomicAdd(&counter, 1); }
extern "C" __global__ void b(float* o) { *o = counter * scale; }
