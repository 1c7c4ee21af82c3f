/* The memory of the kernels that both forms run. This file is both C and CUDA. */
#ifndef GPURT_TESTS_FORMS_LAYOUT_H
#define GPURT_TESTS_FORMS_LAYOUT_H

enum { MOST_THREADS = 4096, BIN_COUNT = 64 };

/* `in[n]` may be read if n is within this of -2^31, 0, 2^31 or 2^32. The values differ in each
 * place, so an index that wraps or extends wrongly reads a wrong one. */
enum { INPUT_REACH = 1 << 17 };

/* A thread owns one element of each long array. Each kind of atomic has bins of its own, so that
 * their order does not matter. */
typedef struct outputs {
    unsigned quads[MOST_THREADS][4];
    unsigned long long results[MOST_THREADS], longs[MOST_THREADS];
    unsigned words[MOST_THREADS], reversed[MOST_THREADS], scattered[MOST_THREADS];
    unsigned by_block[MOST_THREADS];
    unsigned short shorts[MOST_THREADS];
    unsigned char bytes[MOST_THREADS];
    unsigned long long long_sums[BIN_COUNT];
    unsigned sums[BIN_COUNT], maxima[BIN_COUNT], parities[BIN_COUNT], cycles[BIN_COUNT];
    int minima[BIN_COUNT];
    float float_sums[BIN_COUNT];
    unsigned next_ticket, ticket_sum;
} outputs;

#endif
