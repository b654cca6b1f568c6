// c = a * b for square matrices whose side is a multiple of 128. A block of 16 by 16 threads
// computes a tile of 128 by 128, so each thread keeps 64 sums in registers.
__device__ __forceinline__ void multiply(int n, const float* a, const float* b, float* c) {
  __shared__ float a_tile[8][128], b_tile[8][128];
  int thread = threadIdx.y * 16 + threadIdx.x, top = blockIdx.y * 128, left = blockIdx.x * 128;
  float sums[8][8] = {};
  for (int start = 0; start < n; start += 8) {
    for (int i = thread; i < 8 * 128; i += 256) {
      a_tile[i % 8][i / 8] = a[(top + i / 8) * n + start + i % 8];
      b_tile[i / 128][i % 128] = b[(start + i / 128) * n + left + i % 128];
    }
    __syncthreads();
    for (int k = 0; k < 8; k++)
      for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++)
          sums[y][x] += a_tile[k][threadIdx.y + 16 * y] * b_tile[k][threadIdx.x + 16 * x];
    __syncthreads();
  }
  for (int y = 0; y < 8; y++)
    for (int x = 0; x < 8; x++)
      c[(top + threadIdx.y + 16 * y) * n + left + threadIdx.x + 16 * x] = sums[y][x];
}

// Four blocks at once sounds better than two. But it leaves 64 registers a thread, and the sums
// alone need them all, so the build warns that this kernel spills.
extern "C" __global__ void __launch_bounds__(256, 4) greedy(int n, const float* a, const float* b, float* c) {
  multiply(n, a, b, c);
}

extern "C" __global__ void __launch_bounds__(256, 2) modest(int n, const float* a, const float* b, float* c) {
  multiply(n, a, b, c);
}
