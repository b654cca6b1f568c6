enum Wide : __int128 { Big = (__int128)1 << 100, Minus = -2 };
enum UWide : unsigned __int128 { Max64 = 0xffffffffffffffffull };
enum class Full : unsigned long long { All = ~0ull };
template <class T> __device__ T tv;
extern "C" __global__ void k(Wide a, UWide b, Full c) { tv<int> = 1; }
