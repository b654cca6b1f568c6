#include <cooperative_groups.h>
#include <cuda.h>

namespace cg = cooperative_groups;

// Each block reads the shared memory of the next one in its cluster.
__device__ void read_neighbour(int* out) {
  __shared__ int mine;
  cg::cluster_group cluster = cg::this_cluster();
  mine = blockIdx.x;
  cluster.sync();
  out[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
}
extern "C" __global__ void any_cluster(int* out) { read_neighbour(out); }
extern "C" __global__ void __cluster_dims__(2, 1, 1) pairs(int* out) { read_neighbour(out); }

extern "C" __global__ void count_blocks(int* arrived, int* seen) {
  if (threadIdx.x == 0) atomicAdd(arrived, 1);
  cg::this_grid().sync();
  seen[blockIdx.x] = *arrived;
}

extern "C" __global__ void sum_in_shared(int n, long long* total) {
  extern __shared__ int numbers[];
  for (int i = threadIdx.x; i < n; i += blockDim.x) numbers[i] = i;
  __syncthreads();
  if (threadIdx.x == 0)
    for (int i = 0; i < n; i++) *total += numbers[i];
}

extern "C" __global__ void increment_when_ready(float* y) {
  cudaGridDependencySynchronize();
  *y += 1;
}

// Copies the 4 by 4 tile at column 4, row 2.
extern "C" __global__ void read_tile(const __grid_constant__ CUtensorMap map, float* out) {
  __shared__ alignas(128) float tile[16];
  __shared__ alignas(8) unsigned long long barrier;
  unsigned to = __cvta_generic_to_shared(tile), arrival = __cvta_generic_to_shared(&barrier);
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(arrival));
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 64;" ::"r"(arrival));
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {4, 2}], [%2];" ::"r"(to), "l"(&map), "r"(arrival) : "memory");
  asm volatile(
      "{ .reg .pred done; wait: mbarrier.try_wait.parity.shared.b64 done, [%0], 0;"
      " @!done bra wait; }" ::"r"(arrival) : "memory");
  for (int i = 0; i < 16; i++) out[i] = tile[i];
}
