#ifndef __GPURT_UTILITY
#define __GPURT_UTILITY

#include <cuda/std/utility>

namespace std {
using namespace cuda::std;
}

#endif
