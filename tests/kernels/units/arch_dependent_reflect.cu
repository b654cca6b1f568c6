// Preprocessed text is the same for compute_80/86/89, yet PTX differs.
// Right result: do not reuse the PTX.
extern "C" __device__ int __nvvm_reflect(const char*);
extern "C" __global__ void k(int* o) { *o = __nvvm_reflect("__CUDA_ARCH"); }
