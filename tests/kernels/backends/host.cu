namespace {
template <class T>
__global__ void scale(int n, T factor, const T* x, T* y) {
  if (threadIdx.x < n) y[threadIdx.x] = factor * x[threadIdx.x];
}
}

extern "C" int launch_scale(int n, float factor, const float* x, float* y) {
  scale<<<1, n>>>(n, factor, x, y);
  return cudaDeviceSynchronize();
}
