#ifndef __GPURT_TYPE_TRAITS
#define __GPURT_TYPE_TRAITS

#include <cuda/std/type_traits>

namespace std {
using namespace cuda::std;
}

#endif
