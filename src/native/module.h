/* The inside of a module and its kernels. */
#ifndef GPURT_NATIVE_MODULE_H
#define GPURT_NATIVE_MODULE_H

#include <pthread.h>

#include "native/native.h"
#include "native/program.h"
#include "native/variables.h"

/* Kernels that are compiled together, into one shared object. */
typedef struct batch {
    uint32_t leader;      /* Its first kernel, as an index of a function. */
    uint64_t weight;      /* In instructions. */
    pthread_mutex_t lock; /* Held while it compiles. */
    void *library;
} batch;

struct native_kernel {
    const native_module *module;
    batch *batch;
    const native_code *code; /* NULL until it is loaded, and if it has no translation. */
    /* What each thread needs, for local memory and for calls in progress. */
    uint32_t local_room, frame_room;
};

struct native_module {
    const ptx_module *ptx;
    digest text;
    native_options options;
    variables variables;
    native_kernel *kernels; /* One for each function of the PTX; only a kernel's has a batch. */
    batch *batches;
    uint32_t batch_count;
};

/* A call in progress keeps its caller's activation, then its own registers. */
static inline uint32_t frame_bytes(const native_function *function) {
    return (uint32_t)(sizeof(native_activation) + align_up(function->register_bytes, 16));
}

#endif
