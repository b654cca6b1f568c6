// Names that Rust, or the generated module, has its own use for.
struct Module {
  int self;
};

extern "C" __global__ void type(int self, int stream, int shape, int fn, int None, int* out) {
  *out = self + 10 * stream + 100 * shape + 1000 * fn + 10000 * None;
}
extern "C" __global__ void self(Module Module, int* out) { *out = Module.self; }
extern "C" __global__ void load(int* __ARCH0) { *__ARCH0 = 1; }
extern "C" __global__ void preload(int* out) { *out = 2; }

__global__ void overloaded(int value, int* out) { *out = value; }
__global__ void overloaded(float value, int* out) { *out = -value; }

namespace outer::inner {
static __global__ void nested(int* out) { *out = 3; }
}
namespace {
__global__ void unnamed(int* out) { *out = 4; }
}

#define MAKE(name, value) \
  extern "C" __global__ void made_##name(int* out) { *out = value; }
MAKE(five, 5) MAKE(six, 6)

extern "C" __global__ void unsupported(long double wide) {}
