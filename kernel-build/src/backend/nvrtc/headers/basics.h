// <stddef.h>, <stdio.h> and the like for NVRTC, which has printf, malloc and assert built in.
#ifndef KERNEL_BUILD_BASICS_H
#define KERNEL_BUILD_BASICS_H

namespace std {
using ::size_t; using ::ptrdiff_t; using ::printf; using ::memcpy; using ::memset;
using ::malloc; using ::free;
typedef decltype(nullptr) nullptr_t;
}

#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
#endif

#endif
