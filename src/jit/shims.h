/* Stand-ins for the headers that kernels include by habit, and that NVRTC lacks or cannot compile.
 * Their texts are the files in shims/. */
#ifndef GPURT_JIT_SHIMS_H
#define GPURT_JIT_SHIMS_H

#include <stddef.h>

typedef struct shim {
    const char *name, *text;
} shim;

extern const shim shims[];
extern const size_t shim_count;

#endif
