#ifndef __GPURT_STDLIB
#define __GPURT_STDLIB

#include <stddef.h>

// glibc's <stdlib.h> brings these, so kernels written for nvcc use them freely.
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;

namespace std {
using ::abs; using ::labs; using ::llabs; using ::malloc; using ::free;
}

#endif
