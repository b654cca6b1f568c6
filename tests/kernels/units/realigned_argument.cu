// Wrap<Aligned> and Wrap<float> are one class, which is laid out for the spelling that comes first.
// So `second` writes at byte 48.
typedef float Aligned __attribute__((aligned(16)));
template <class T> struct Wrap { int n; T t; };

extern "C" __global__ void first(float* o) {
  Wrap<Aligned> w{1, *o};
  *o = w.t + 1;
}

extern "C" __global__ void second(Wrap<float>* p) { p[1].t = 1; }
