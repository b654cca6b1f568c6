struct Base {
  char tag;
  int id;
};
struct Particle {
  float3 position;
  int id;
};

extern "C" __global__ void combine(Base base, float3 shift, Particle* particle) {
  particle->id += base.id;
  particle->position.z += shift.z;
}
