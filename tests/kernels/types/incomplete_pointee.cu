// A struct only pointed to has DWARF size 0 and no members unless some code needs it complete.
// Right result: Never is 16 bytes, In is 8; Opaque stays opaque.
#include <cuda_fp16.h>
struct Never {
  float x;
  long y;
};
struct Opaque;
struct In {
  int a, b;
};
struct Out {
  In* p;
};
struct Cast {
  int a, b, c, d;
};
struct Idx {
  int a, b;
};
extern "C" __global__ void k(Never* n, Opaque* q, Out o, const __half* h, Cast* c, Idx* i, int* r) {
  *r = *(int*)c + *(int*)(i + 1) + *(short*)h;
}
