#ifndef __GPURT_STDDEF
#define __GPURT_STDDEF

#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
#endif

namespace std {
using ::ptrdiff_t; using ::size_t;
#if __cplusplus >= 201103L
typedef decltype(nullptr) nullptr_t;
#endif
}

#endif
