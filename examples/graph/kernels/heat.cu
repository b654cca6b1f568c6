// One step of heat spreading around a ring.
extern "C" __global__ void spread(int n, const float* before, float* after) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) after[i] = (before[(i + n - 1) % n] + 2 * before[i] + before[(i + 1) % n]) / 4;
}
