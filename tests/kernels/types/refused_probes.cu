// A managed struct, and types that cannot be completed, beside types that must not suffer for it.
template <class T> struct Box { T value; };
struct Incomplete;
struct Stats { int a; double b; };
enum class Mode : int { A, B };
struct alignas(64) Node { int x; };
struct Params { Mode mode; Node* node; Box<Incomplete>* box; };
__managed__ Stats stats;
__constant__ Params params;
__device__ long double odd;
extern "C" __global__ void k(Params p) { stats.a = (int)params.mode; }
extern "C" __global__ void direct(Stats unused, Box<Box<Incomplete>>* box) {}
