struct Body {
  float2 position;
  float2 velocity;
  float mass;
};

struct Physics {
  float gravity;
  float softening;
};

__constant__ Physics physics;

extern "C" __global__ void step(int n, float dt, const Body* before, Body* after) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Body body = before[i];
  for (int j = 0; j < n; j++) {
    float dx = before[j].position.x - body.position.x;
    float dy = before[j].position.y - body.position.y;
    float closeness = rsqrtf(dx * dx + dy * dy + physics.softening);
    float pull = physics.gravity * before[j].mass * closeness * closeness * closeness;
    body.velocity.x += dt * pull * dx;
    body.velocity.y += dt * pull * dy;
  }
  body.position.x += dt * body.velocity.x;
  body.position.y += dt * body.velocity.y;
  after[i] = body;
}
