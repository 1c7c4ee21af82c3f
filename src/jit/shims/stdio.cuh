#ifndef __GPURT_STDIO
#define __GPURT_STDIO

#include <stddef.h>

namespace std {
using ::printf;
}

#endif
