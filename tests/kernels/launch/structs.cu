// `bump` adds 1 to every field, so that each one's offset is proved on both ways.
struct Empty {};
struct Base {
  char tag;
  int id;
};
struct Derived : Base, Empty {
  short extra;
};
struct __attribute__((packed)) Packed {
  char c;
  int i;
};
struct __attribute__((packed)) PackedVector {
  char c;
  int2 v;
};
struct alignas(16) Aligned {
  float x;
};
struct Gap {
  char c;
  alignas(16) int i;
};
template <class T, int N>
struct Grid {
  T cells[N][2];
};
union Either {
  int i;
  float f;
};
enum class Mode : unsigned char { Off, On = 200 };
namespace a {
struct Point {
  int x;
};
}
namespace b {
struct Point {
  double x;
};
}
struct Node {
  int value;
  Node* next;
};

struct All {
  char first;
  Aligned aligned;
  Derived derived;
  Packed packed;
  PackedVector vector;
  Gap gap;
  Grid<short, 3> grid;
  Either either;
  Mode mode;
  bool flag;
  a::Point p;
  b::Point q;
  float3 position;
};

extern "C" __global__ void bump(char before, Aligned lone, Empty, All all, All* out) {
  all.first += before, all.aligned.x += lone.x;
  all.derived.tag++, all.derived.id++, all.derived.extra++;
  all.packed.c++, all.packed.i++, all.vector.c++, all.vector.v.y++, all.gap.c++, all.gap.i++;
  all.grid.cells[2][1]++, all.either.i++, all.p.x++, all.q.x++, all.position.z++;
  // Neither is a value that Rust's own enums and bools could hold.
  all.mode = Mode(int(all.mode) + 1);
  *out = all;
  *reinterpret_cast<unsigned char*>(&out->flag) = 7;
}

extern "C" __global__ void follow(const __grid_constant__ Node head, const int* const* table,
                                  int* out) {
  *out = head.value + head.next->value + *table[0];
}

__constant__ Base settings;
__device__ unsigned counter = 40;
__device__ const int primes[3] = {2, 3, 5};

extern "C" __global__ void count(int index) { counter += settings.id + primes[index]; }
