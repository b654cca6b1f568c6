// Members that share bytes, that are private, or that a derived class hides.
struct Empty {};
struct A { [[no_unique_address]] Empty e; char c; int x; };
struct Head { int a; char b; __device__ Head() {} };
struct B { [[no_unique_address]] Head n; char flag; short s; };
struct C { [[no_unique_address]] Head n; int bits : 4; };

namespace geo { struct float3 { int i, j, k; }; struct int2 { float a, b; }; }
enum class Mode : int { A, B };
class Hold { geo::float3 f; geo::int2 g; Mode mode; public: int z; };

namespace one { enum class Tag : short { X }; }
namespace two { struct alignas(8) Tag { char c; }; }
struct First { one::Tag x; };
struct Second { two::Tag x; };
struct Both : private First, Second { int x; };
struct Virtual : virtual First { int own; };

extern "C" __global__ void k(A a, B b, C c, Hold h, Both* both, Virtual* v) {}
