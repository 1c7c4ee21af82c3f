/* A program that links this counts its heap allocations, those of its libraries included. */
#ifndef GPURT_BENCH_HEAP_COUNT_H
#define GPURT_BENCH_HEAP_COUNT_H

#include <stdint.h>

uint64_t heap_allocations(void);

#endif
