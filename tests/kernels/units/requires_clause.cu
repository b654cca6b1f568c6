// With C++20, `a` then `b` leaves 1.5 in o[0].
__device__ float half_of(int x) { return x / 2; }
template <class T> requires requires(T t) { t + t; }
__global__ void never_instantiated(T* o) { o[0] = o[0] + o[0]; }
__device__ float half_of(float x) { return x / 2; }
extern "C" __global__ void a(float* o) { o[1] = 3; }
#include "filler.cuh"
extern "C" __global__ void b(float* o) { o[0] = half_of(o[1]); }
