/* A libcuda.so.1 with one GPU that does nothing. What is left to measure is gpurt. */
#ifndef GPURT_BENCH_NULL_DRIVER_H
#define GPURT_BENCH_NULL_DRIVER_H

#include <stdint.h>

typedef struct driver_calls {
    uint64_t launches; /* Of kernels. */
    uint64_t queueing; /* Whatever a real driver would put on a stream, launches included. */
    uint64_t all;
} driver_calls;

/* Since the process started, on every thread. */
__attribute__((visibility("default"))) driver_calls null_driver_calls(void);

#endif
