#pragma GCC system_header
#include "inner.h"
