// Braces in strings and raw strings; a pragma inside a body affects later code.
// Right result: b writes 5 (blanking that drops the pragma gives 8).
extern "C" __global__ void a(int* o) {
  asm volatile("{ .reg .b32 t; mov.b32 t,1; ");
  asm volatile(R"x(})x");
#pragma pack(1)
  *o = '{';
}
struct P {
  char c;
  int i;
};
extern "C" __global__ void b(int* o) { *o = sizeof(P); }
