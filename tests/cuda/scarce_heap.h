/* Fails one host allocation of the backend's. The linker sends this program's calls here, and
 * leaves the double's alone. */
#ifndef GPURT_TESTS_CUDA_SCARCE_HEAP_H
#define GPURT_TESTS_CUDA_SCARCE_HEAP_H

#include <stdint.h>

/* Allocations until the one that fails, which is included. 0: none will. */
extern _Thread_local uint64_t heap_countdown;

#endif
