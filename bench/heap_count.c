#include "heap_count.h"

#include <errno.h>
#include <stddef.h>

#pragma GCC visibility push(default)
/* Declared here because <stdlib.h> gives the parameters reserved names. */
void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *block, size_t size);
void *aligned_alloc(size_t alignment, size_t size);
int posix_memalign(void **out, size_t alignment, size_t size);

/* glibc's own allocator, under the names that it keeps for wrappers. */
void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
#pragma GCC visibility pop

static _Atomic uint64_t allocations;

uint64_t heap_allocations(void) {
    return allocations;
}

void *malloc(size_t size) {
    allocations++;
    return glibc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    allocations++;
    return glibc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    allocations++;
    return glibc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    allocations++;
    return glibc_memalign(alignment, size);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    void *block = aligned_alloc(alignment, size);
    if (block == NULL) return ENOMEM;
    *out = block;
    return 0;
}
