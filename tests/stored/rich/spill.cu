__device__ __noinline__ float mix(const float* data, int rounds) {
  float live[48];
#pragma unroll
  for (int i = 0; i < 48; i++) live[i] = data[i * 33];
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < 48; i++) live[i] = live[i] * 0.5f + live[(i + 37) % 48];
  }
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 48; i++) sum += live[i];
  return sum;
}

extern "C" __global__ void __maxnreg__(32) outer(float* data, int rounds) {
  data[threadIdx.x] = mix(data + threadIdx.x, rounds);
}
