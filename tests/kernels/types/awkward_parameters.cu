// Awkward parameter types.
// Right result: every kernel binds with the PTX count and sizes; unused parameters must not vanish
// or shift names. Build with --extended-lambda.
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#include <cuda_fp8.h>
struct S {
  int a;
  double b;
};
struct Empty {};
struct Base {
  char c;
  int i;
};
struct Der : Base, Empty {
  short s;
};
struct NP {
  int i;
  char c;
  NP() = default;
  __device__ NP(int) {}

 private:
  char z;
};
struct Tail : NP {
  char d;
};
template <class T, int N>
struct Arr {
  T v[N];
  T m[2][3];
};
struct Never {
  float x;
  long y;
};
struct Opaque;
struct Bits {
  unsigned a : 3, b : 7;
  int c;
};
struct __attribute__((packed)) Pk {
  char c;
  int i;
};
#pragma pack(push, 2)
struct Pk2 {
  char c;
  double d;
};
#pragma pack(pop)
struct alignas(32) Al {
  float x;
};
struct AlM {
  char c;
  alignas(16) int i;
};
enum E1 { A, B = -1 };
enum class E2 : unsigned char { X = 200 };
enum class E3 : unsigned long long { Y = ~0ull };
namespace n1 {
struct P {
  int a;
};
}  // namespace n1
namespace n2 {
struct P {
  double a, b;
};
}  // namespace n2
union U {
  int i;
  float f;
};
struct Anon {
  union {
    int a;
    float b;
  };
  struct {
    char c;
  } d;
};
typedef struct {
  int q;
} TD;
struct NT {
  int a;
  __host__ __device__ NT(const NT& o) : a(o.a) {}
  __host__ __device__ ~NT() {}
};
struct V {
  int a;
  __device__ virtual int f() { return a; }
};
struct Big {
  int v[2000];
};
#define K extern "C" __global__ void
K unused_struct(S s, int* o) { *o = 1; }
K unused_scalar(int a, float* p, int* o) { *o = 1; }
K unnamed(int, S, float*, int* o) { *o = 1; }
K empty_s(Empty e, int* o) { *o = 1; }
K empty_body(int a, S s) {}
K bases(Der d, Tail t, int* o) { *o = d.s + t.d; }
K tmpl(Arr<short, 3> a, int* o) { *o = a.v[0]; }
K only_asm(int a, float* p) { asm volatile("st.global.u32 [%0],%1;" ::"l"(p), "r"(a)); }
K pointee(const Never* __restrict__ p, Opaque* q, Arr<char, 7>* r, void** o) { o[0] = (void*)p; }
K bits(Bits b, Pk p, Pk2 p2, Al a, AlM m, Al* ap, int* o) { *o = b.a + p.i + a.x + m.i + p2.c; }
K enums(E1 a, E2 b, E3 c, bool d, char e, signed char f, size_t g, __int128 h, int* o) { *o = 1; }
K lowp(__half a, __half2 b, __nv_bfloat16 c, __nv_fp8_e4m3 d, float4 e, uint3 f, dim3 g,
       const __half* h, cudaTextureObject_t t) {}
K ns(n1::P a, n2::P b, U u, Anon n, TD t) {}
K nontriv(NT a, int* o) { *o = a.a; }
K refs(const S& s, int (&a)[4], int b[8], void (*f)(int), V* v) { a[0] = s.a; }
K gc_used(const __grid_constant__ S s, int* o) { *o = s.a; }
K gc_addr(const __grid_constant__ S s, int* o) { asm volatile("" ::"l"(&s)); }
K gc_unused(const __grid_constant__ S s, int* o) { *o = 1; }
K gc_scalar(int x, const __grid_constant__ int s, int y, int* o) { *o = x + y; }
K const_unused(const S s, const int n, int* o) { *o = 1; }
K big(Big b, int* o) { *o = b.v[*o]; }
K modified(S s, int n, int* o) {
  s.a++;
  n++;
  *o = s.a + n;
}
K dead(S s, int* o) {
  if (false) *o = s.a;
}
K noreturn_k(S s, int* o) { __builtin_unreachable(); }
K renamed(int declname, int* o);
K renamed(int defname, int* o) { *o = defname; }
template <class... T>
__global__ void pack(int* o, T... t) {
  *o = (0 + ... + (int)t);
}
template __global__ void pack<int, float, char>(int*, int, float, char);
template __global__ void pack<>(int*);
template <class... T>
__global__ void pack_unused(int* o, T... t) {
  *o = 1;
}
template __global__ void pack_unused<int, S>(int*, int, S);
__constant__ float ctab[4];
__constant__ S cunused;
__device__ int gused;
__device__ int gunused;
__managed__ int gm;
namespace n1 {
__device__ P gn;
}
static __device__ int gstat;
K globals(float* o) { *o = ctab[1] + gused + gstat++; }
#ifndef __CUDACC_RTC__
namespace {
__global__ void anon_k(int* o) { *o = 1; }
__global__ void anon_unlaunched(int* o) { *o = 1; }
}  // namespace
static __global__ void static_k(int* o) { *o = 2; }
static __global__ void static_unlaunched(int* o) { *o = 2; }
template <class T, E2 e>
__global__ void host_inst(T* o, T v) {
  *o = v;
}
template <class F>
__global__ void lam(F f, int* o) {
  *o = f();
}
void launch(int* o, int z) {
  anon_k<<<1, 1>>>(o);
  static_k<<<1, 1>>>(o);
  host_inst<int, E2::X><<<1, 1>>>(o, 1);
  lam<<<1, 1>>>([=] __device__() { return z; }, o);
}
#endif
