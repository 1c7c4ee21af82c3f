/* A libcuda.so.1 that only counts attempts to start it. */
#include <stddef.h>

#pragma GCC visibility push(default)
int tripwire_starts;
int cuInit(unsigned flags);
int cuGetExportTable(const void **table, const void *id);
#pragma GCC visibility pop

enum { CUDA_ERROR_NOT_SUPPORTED = 801 };

int cuInit(unsigned flags) {
    (void)flags;
    tripwire_starts++;
    return CUDA_ERROR_NOT_SUPPORTED;
}

int cuGetExportTable(const void **table, const void *id) {
    (void)id;
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}
