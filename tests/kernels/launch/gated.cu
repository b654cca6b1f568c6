extern "C" __global__ void everywhere(int* out) { *out = __CUDA_ARCH__; }

#if __CUDA_ARCH__ == 800
extern "C" __global__ void ampere_only(int* out) { *out = 1; }
#endif
