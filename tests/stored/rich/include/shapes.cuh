#pragma once
#include <cuda_fp16.h>

enum class Mode : short { Back = -2, Ahead = 5 };
union Bits { float real; unsigned whole; };
struct Hidden;
struct alignas(16) Shape { Mode mode; Bits bits; __half weights[3]; float4 corner; const Hidden* next; };
