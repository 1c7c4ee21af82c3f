#ifndef __GPURT_STRING
#define __GPURT_STRING

#include <stddef.h>

namespace std {
using ::memcpy; using ::memset;
}

#endif
