/* The backend's declarations and cuda.h's cannot share a file, so each is turned into a table. */
#ifndef GPURT_TESTS_CUDA_ABI_FACT_H
#define GPURT_TESTS_CUDA_ABI_FACT_H

#include <stddef.h>
#include <stdint.h>

typedef struct abi_fact {
    const char *name;
    uintptr_t value;
} abi_fact;

extern const abi_fact our_facts[];

#endif
