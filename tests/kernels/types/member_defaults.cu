#include <limits>
enum class Kind { First, Second };
struct Params { float scale = 1.0f; int window = -1; int heads; };
struct Limits { float most = std::numeric_limits<float>::max(); };
struct Nested { char pad; Params params; dim3 grid; Kind kind = Kind::Second; };
struct Built { int n; __device__ Built() : n(clock()) {} };
struct Named { const char* text = "default"; };
struct Tagged { union { int i; float f; } value; int tag = 5; };
struct Plain { int n; };
extern "C" __global__ void attend(Nested, Limits, Built, Named, Tagged, Plain) {}
