#ifndef __GPURT_NUMERIC_LIMITS
#define __GPURT_NUMERIC_LIMITS

#include <cuda/std/limits>

namespace std {
using cuda::std::numeric_limits;
}

#endif
