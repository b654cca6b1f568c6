// Adds x[0..n] to *total. Blocks must be whole warps.
template <class T>
__global__ void sum(size_t n, const T* x, T* total) {
  size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  T value = i < n ? x[i] : T{};
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_down_sync(~0u, value, distance);
  }
  if (threadIdx.x % 32 == 0) atomicAdd(total, value);
}
