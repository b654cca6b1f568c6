// Parameter types that depend on the body of a function.
#include <type_traits>
__device__ decltype(auto) widen(float x) { return (double)x; }
using Acc = std::conditional_t<std::is_floating_point<decltype(widen(1.f))>::value, float, int>;
extern "C" __global__ void k(Acc* o) { o[0] *= 2; }
extern "C" __global__ void k2(decltype(widen(1.f))* o) { o[0] = widen(2); }
