#include "outer.h"
#if __has_include("flag.h")
__global__ void k(int* out) { *out = VALUE; }
#endif
