#include "scarce_heap.h"

#include <stdbool.h>
#include <stddef.h>

/* The linker insists on this when a sanitizer's library names the same functions. */
#pragma GCC visibility push(default)
void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__real_realloc");
void *scarce_malloc(size_t size) __asm__("__wrap_malloc");
void *scarce_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *scarce_realloc(void *memory, size_t size) __asm__("__wrap_realloc");
#pragma GCC visibility pop

_Thread_local uint64_t heap_countdown;

static bool runs_out(void) {
    return heap_countdown > 0 && --heap_countdown == 0;
}

void *scarce_malloc(size_t size) {
    return runs_out() ? NULL : real_malloc(size);
}

void *scarce_calloc(size_t count, size_t size) {
    return runs_out() ? NULL : real_calloc(count, size);
}

void *scarce_realloc(void *memory, size_t size) {
    return runs_out() ? NULL : real_realloc(memory, size);
}
