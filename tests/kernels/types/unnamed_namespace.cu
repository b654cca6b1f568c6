namespace {
struct Opt { int n; };
__global__ void step(Opt o, float* y) { y[0] = o.n; }
}
void go(float* y) { step<<<1, 1>>>({1}, y); }
