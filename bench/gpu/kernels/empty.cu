// Kernels that do nothing, so that only the launch is timed.
extern "C" __global__ void four(int, float, const float*, float*) {}

#define SIX int, int, int, int, int, int
extern "C" __global__ void thirty(SIX, SIX, SIX, SIX, const float*, const float*, const float*,
                                  const float*, const float*, float*) {}
