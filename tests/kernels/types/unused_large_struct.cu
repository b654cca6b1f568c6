// Unused by-value structs: DWARF drops those over 128 bytes. Right result: every kernel has (s,o).
template <int N>
struct A {
  int v[N];
};
struct Ct {
  int a;
  __host__ __device__ Ct() : a(0) {}
};
extern "C" __global__ void u4(A<1> s, int* o) { *o = 1; }
extern "C" __global__ void c4(const A<1> s, int* o) { *o = 1; }
extern "C" __global__ void u32(A<8> s, int* o) { *o = 1; }
extern "C" __global__ void c32(const A<8> s, int* o) { *o = 1; }
extern "C" __global__ void u64(A<16> s, int* o) { *o = 1; }
extern "C" __global__ void c64(const A<16> s, int* o) { *o = 1; }
extern "C" __global__ void u124(A<31> s, int* o) { *o = 1; }
extern "C" __global__ void c124(const A<31> s, int* o) { *o = 1; }
extern "C" __global__ void u128(A<32> s, int* o) { *o = 1; }
extern "C" __global__ void c128(const A<32> s, int* o) { *o = 1; }
extern "C" __global__ void u132(A<33> s, int* o) { *o = 1; }
extern "C" __global__ void c132(const A<33> s, int* o) { *o = 1; }
extern "C" __global__ void u256(A<64> s, int* o) { *o = 1; }
extern "C" __global__ void c256(const A<64> s, int* o) { *o = 1; }
extern "C" __global__ void u8000(A<2000> s, int* o) { *o = 1; }
extern "C" __global__ void c8000(const A<2000> s, int* o) { *o = 1; }
extern "C" __global__ void ctor(Ct s, int* o) { *o = 1; }
extern "C" __global__ void i128(__int128 s, int* o) { *o = 1; }
extern "C" __global__ void fix_big(A<64> s, int* o) { asm volatile("" ::"l"(&s)); }
extern "C" __global__ void fix_gc(const __grid_constant__ A<64> s, int* o) {
  asm volatile("" ::"l"(&s));
}
extern "C" __global__ void fix_128(__int128 s, int* o) { asm volatile("" ::"l"(&s)); }
