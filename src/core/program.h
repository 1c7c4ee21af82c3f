/* A source with its options, and what has been built from it. All the kernels of one source
 * share a program, and so one compile for each target and one module on each device. */
#ifndef GPURT_CORE_PROGRAM_H
#define GPURT_CORE_PROGRAM_H

#include "base/hash.h"
#include "core/allocation.h"

/* The program compiled for one target. */
typedef struct image {
    struct image *next;
    jit_target target;
    error_info error; /* Set if the source is at fault, which trying again would not mend. */
    jit_output output;
    ptx_module *parsed;
    device_code code;
} image;

/* A variable on one device, once the application has asked for it. */
typedef struct program_bytes {
    struct program_bytes *next;
    const ptx_variable *variable;
    allocation *bytes; /* Held here, so that its taint lasts as long as it does. */
} program_bytes;

typedef struct program {
    object object;
    list_link link; /* In the client's list while the application has some of its kernels. */
    size_t kernels;
    digest key;
    arena storage;
    jit_request request; /* All but the target. */
    bool is_ptx;

    pthread_mutex_t lock; /* Guards the rest, and is held while it is built. */
    image *images;
    program_bytes *variables;
    device_module *modules[];
} program;

/* Finds or makes the program that a kernel needs, and holds it. With no lock. */
gpurt_status program_acquire(gpurt_client *client, const gpurt_kernel_desc *desc, program **out,
                             error_info *error);

/* With the client's lock, as the application destroys a kernel. After the last, the same source
 * makes a new program, which reads its headers again, whatever work still holds this one. */
void program_unshare(program *program);

/* With the program's lock: each does its work unless it has been done. */
gpurt_status program_compile(program *program, uint32_t device, const image **out,
                             error_info *error);
gpurt_status program_load(program *program, uint32_t device, const image *image,
                          device_module **out, error_info *error);

/* The module must be loaded. The result has no handle: make a view of it. */
gpurt_status program_variable(program *program, uint32_t device, const ptx_variable *variable,
                              allocation **out, error_info *error);

/* Whether a failure to build lies in the source, and would only happen again. */
static inline bool is_lasting(gpurt_status status) {
    return status == GPURT_ERROR_COMPILE || status == GPURT_ERROR_INVALID_ARGUMENT ||
           status == GPURT_ERROR_LIMIT || status == GPURT_ERROR_UNSUPPORTED;
}

#endif
