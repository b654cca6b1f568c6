__constant__ float bias;

__device__ float times(float a, float b) { return a * b + bias; }
