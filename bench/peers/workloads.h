/* The work that every peer is given, and what it must compute. */
#ifndef GPURT_BENCH_PEER_WORKLOADS_H
#define GPURT_BENCH_PEER_WORKLOADS_H

#include <stdbool.h>

#include "peer.h"

/* numpy_peer.py repeats these. Epsilon is large, so that the result depends on each gradient. */
#define ADAM_RATE 1e-3
#define ADAM_BETA1 0.9
#define ADAM_BETA2 0.999
#define ADAM_EPSILON 0.25

typedef enum measure {
    MEASURE_LAUNCHES,    /* Seconds for each of `repeats` launches, with one wait at the end. */
    MEASURE_ROUND_TRIPS, /* The same with a read after every launch. */
    MEASURE_RETURN,      /* Seconds until the call that launches returns. */
    MEASURE_IDLE,        /* Seconds of CPU for each second with nothing to do. */
} measure;

typedef struct problem {
    job work; /* Without its buffers. */
    /* Inputs are random multiples of 1 / `levels` below 1: coarse enough that sums are exact. */
    unsigned levels;
    /* Computes what one launch leaves in an output of zeros. */
    void (*solve)(const job *work, double *out);
    double tolerance;
    bool accumulates; /* Each launch adds to the output. */
    bool counts;      /* The output holds unsigned integers, not floats. */
} problem;

typedef struct workload {
    const char *name;
    const problem *task;
    measure what;
    unsigned repeats;
} workload;

/* NULL if there is none. */
const workload *workload_find(const char *name);

#endif
