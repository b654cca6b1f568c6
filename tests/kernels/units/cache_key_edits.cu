// Each -DMn is one edit.
// Right result: any sound cache key changes whenever the optimised cubin changes; M0 (unused
// function) ideally does not change it.
#define D __device__
D constexpr int U() {
#ifdef M2
  return 2;
#else
  return 4;
#endif
}
D float unused(float x) {
#ifdef M0
  return x + 1;
#else
  return x + 2;
#endif
}
#ifdef M3
D __noinline__
#elif defined M4
D __forceinline__
#else
D
#endif
    float f(float x) {
  return x * x + 1;
}
struct
#ifdef M5
    alignas(16)
#endif
        S {
  float a, b, c, d;
};
#ifdef M6
#pragma pack(1)
#endif
struct P {
  char c;
  int i;
};
#pragma pack()
#ifdef M7
#define R __restrict__
#else
#define R
#endif
#ifdef M12
#define GC __grid_constant__
#else
#define GC
#endif
struct T {
  int v[8];
};
D __noinline__ int at(const T* t, int i) { return t->v[i]; }
#ifdef M17
__attribute__((const))
#endif
D __noinline__ int cf(int* p) {
  return *p;
}
extern "C" __global__ void
#ifdef M8
__cluster_dims__(2, 1, 1)
#elif defined M9
__launch_bounds__(64)
#elif defined M10
__maxnreg__(24)
#elif defined M11
__launch_bounds__(64, 1, 2)
#endif
    k(float* R o, const float* R in, S* s, P* p, int n, const GC T t) {
#ifdef M1
#pragma unroll 1
#else
#pragma unroll(U())
#endif
  for (int i = 0; i < n; i++) o[i] = f(in[i]);
#ifdef M13
  __builtin_assume(n > 8);
#endif
  s[0] = s[1];
  p[1].i = at(&t, n) + cf((int*)o);
  o[1] = 0;
  p[2].i = cf((int*)o);
#ifdef M14
  __shared__ __align__(128) float sh[4];
#else
  __shared__ float sh[4];
#endif
  sh[n] = 1;
  __syncthreads();
#ifdef M15
  asm volatile("// x" ::: "memory");
#else
  asm volatile("// x");
#endif
#ifdef M16
  if (__builtin_expect(n > 4, 0))
#else
  if (n > 4)
#endif
    o[9] = sh[1] / in[2];
#ifdef M18
  o[3] = 1.00000012f;
#else
  o[3] = 1.0f;
#endif
}
