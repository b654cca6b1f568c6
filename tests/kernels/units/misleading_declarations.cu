// C++20 declarations whose ends are hard to find. Each kernel has the code that plain nvcc gives it.

template <int N = int{3}>
__device__ int braces_in_head() { return N; }
template <auto F = [] { return 2; }>
__device__ int lambda_in_head() { return 2; }
__device__ int after_braces(int x) { return x + 1; }

template <int N, bool Small = N < 4>
__device__ int less_than() { return Small; }

template <class T>
__global__ void never_instantiated(T* o) requires requires(T t) { t + t; } { *o = 1; }
__device__ int pick(long) { return 1; }
__device__ int pick(int) <% int a<:1:> = <%2%>; return a<:0:>; %>

__device__ decltype(auto) widen(float x) { return (double)x; }
__device__ auto narrow(double x) -> decltype(auto) { return (float)x; }
using Wide = decltype(widen(1));
using Narrow = decltype(narrow(1));

int on_host() try { return 1; } catch (...) { return 0; }

struct S {
  __device__ int member() const;
  friend __device__ int befriended(S) { return 5; }
};
__device__ int S::member() const { return after_braces(6); }

extern "C" __global__ void a(int* o) { *o = braces_in_head() + less_than<3>() + pick(*o); }
#pragma nv_diag_suppress 177
extern "C" __global__ void b(int* o) <% *o = sizeof(Wide) * 10 + sizeof(Narrow); %>
extern "C" __global__ auto c(int* o, int n = int{3}) -> void { *o = S{}.member() + n; }
extern "C" [[deprecated]] __global__ void d(int* o) { *o = befriended(S{}); }
