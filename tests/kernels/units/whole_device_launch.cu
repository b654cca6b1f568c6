// Device-side launch (-rdc).
// Right result: not split; an emptied child would silently do nothing.
extern "C" __global__ void child(int* o) { *o = 1; }
extern "C" __global__ void parent(int* o) { child<<<1, 1>>>(o); }
