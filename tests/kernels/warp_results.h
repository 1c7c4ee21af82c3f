/* The results that each thread of `use_every_intrinsic` records. Shared with its test. */
#ifndef GPURT_TESTS_KERNELS_WARP_RESULTS_H
#define GPURT_TESTS_KERNELS_WARP_RESULTS_H

typedef enum warp_result {
    WARP_BALLOT,
    WARP_ANY,
    WARP_ALL,
    WARP_UNIFORM,
    WARP_MATCH_ANY,
    WARP_MATCH_ANY_WIDE,
    WARP_MATCH_ALL,
    WARP_SHUFFLE,
    WARP_SHUFFLE_WIDE,
    WARP_SHUFFLE_UP,
    WARP_SHUFFLE_DOWN,
    WARP_SHUFFLE_XOR,
    WARP_SHARED_EXCHANGE,
    /* These need compute capability 8.0. */
    WARP_REDUCE_ADD,
    WARP_REDUCE_MIN,
    WARP_REDUCE_MAX_UNSIGNED,
    WARP_REDUCE_AND,
    WARP_REDUCE_OR,
    WARP_REDUCE_XOR,
    WARP_RESULTS
} warp_result;

#endif
