// Parameters behind pointers and by value, with two structs named P.
// Right result: Never is 16 bytes, Big and __int128 are present, Opaque is opaque, and the two P
// differ.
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
struct Big {
  int v[64];
};
namespace n1 {
struct P {
  int a;
};
}  // namespace n1
namespace n2 {
struct P {
  float a;
};
}  // namespace n2
template <class T>
__device__ auto __pt(T* p, int) -> decltype(void(sizeof(T))) {
  asm volatile("" ::"l"(p + 1));
}
template <class T>
__device__ void __pt(const T&, long) {}
template <class... T>
__device__ void __touch(const T&... t) {
  int u[] = {0, ([&] { asm volatile("" ::"l"(&t)); }(), __pt(t, 0), 0)...};
  (void)u;
}
extern "C" __global__ void k(Never* n, Opaque* q, Out o, void* v, const __grid_constant__ Big b,
                             __int128 w, n1::P p1, n2::P p2) {
  __touch(n, q, o, v, b, w, p1, p2);
}
