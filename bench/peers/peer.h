/* What a runtime must offer to be timed. Each has a program of its own, which compare.py drives. */
#ifndef GPURT_BENCH_PEER_H
#define GPURT_BENCH_PEER_H

#include <stddef.h>

enum { MAX_INPUTS = 3 };

/* A launch of `kernel(inputs..., output, n)`, with `factor` last unless it is 0.
 * python_peer.py repeats this layout. */
typedef struct job {
    const char *kernel;
    const char *option; /* For the compiler. May be NULL. */
    unsigned grid[2], block[2];
    int n;
    float factor;
    size_t input_count;
    size_t input_sizes[MAX_INPUTS], output_size; /* In bytes. */
    float *inputs[MAX_INPUTS];
    void *output; /* Starts as zeros. */
} job;

/* A process runs one job. On any error these print it and exit. */
typedef struct peer {
    /* Starts the runtime and gives it the buffers. The job outlives every later call. */
    void (*prepare)(const job *work);
    /* Queues the job `count` times, each after the last. */
    void (*launch)(unsigned count);
    void (*wait)(void);
    /* Waits, and brings the result into the job's output. */
    void (*read)(void);
} peer;

/* The whole of a peer's program. It prepares the named workload, runs it once and prints a line.
 * Then it prints one measurement for each line of input. At the end of input it checks the result,
 * and returns the exit status. */
__attribute__((visibility("default"))) int peer_serve(const peer *runtime,
                                                      const char *workload_name);

#endif
