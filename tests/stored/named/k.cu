#if __has_include(<tuning.h>)
#include <tuning.h>
#endif

enum class Act { Silu, Gelu };
enum class Wide : __int128 { High = __int128(1) << 100 };
struct Params { int window = 7; };
struct Named { const char* text = "default"; };

template <Act A> __global__ void act(Params params, Named named, Wide wide) {}
template __global__ void act<Act::Gelu>(Params, Named, Wide);
