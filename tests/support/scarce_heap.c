#include "support/scarce_heap.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

_Atomic uint64_t heap_countdown;
atomic_bool heap_stays_empty;

static bool runs_out(void) {
    uint64_t left = heap_countdown;
    while (left > 0 && !atomic_compare_exchange_weak(&heap_countdown, &left, left - 1)) continue;
    bool fails = left == 1 || (left == 0 && heap_stays_empty);
    if (fails) errno = ENOMEM;
    return fails;
}

/* The linker insists on default visibility when a sanitizer's library names the same functions. */
#define WRAP(name, failure, parameters, ...)                                                      \
    __attribute__((visibility("default"))) __typeof__(name) real_##name __asm__("__real_" #name), \
        scarce_##name __asm__("__wrap_" #name);                                                   \
    __typeof__(failure) scarce_##name parameters {                                                \
        return runs_out() ? (failure) : real_##name(__VA_ARGS__);                                 \
    }

WRAP(malloc, NULL, (size_t size), size)
WRAP(calloc, NULL, (size_t count, size_t size), count, size)
WRAP(realloc, NULL, (void *memory, size_t size), memory, size)
WRAP(aligned_alloc, NULL, (size_t alignment, size_t size), alignment, size)
WRAP(posix_memalign, ENOMEM, (void **out, size_t alignment, size_t size), out, alignment, size)
WRAP(strdup, (char *)NULL, (const char *text), text)
WRAP(strndup, (char *)NULL, (const char *text, size_t size), text, size)
WRAP(mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t offset), at,
     size, access, flags, file, offset)
WRAP(pthread_create, EAGAIN,
     (pthread_t * out, const pthread_attr_t *attributes, void *(*run)(void *), void *user), out,
     attributes, run, user)
