// printf, assert, __LINE__, __COUNTER__.
// Right result: may split; line numbers and strings as in the whole build.
#include <cassert>
#include <cstdio>
extern "C" __global__ void a(int* o) {
  printf("a %d\n", __COUNTER__);
  assert(*o);
}
extern "C" __global__ void b(int* o) {
  printf("b %d %d\n", __COUNTER__, __builtin_LINE());
  assert(o[1]);
}
