/* Stand-ins for the headers that kernels include by habit, and that NVRTC lacks or cannot compile.
 * Their texts are the files in shims/. */
#ifndef GPURT_JIT_SHIMS_H
#define GPURT_JIT_SHIMS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct shim {
    const char *name, *text;
} shim;

extern const shim shims[];
extern const size_t shim_count;

/* NULL if there is none. */
const shim *shim_find(const char *name);

/* Whether the toolkit's headers may see it too. NVRTC prefers a header in memory to any file, and
 * in CUDA 12 `#include "climits"` means the climits beside the header that says so. */
bool shim_is_public(const shim *shim);

#endif
