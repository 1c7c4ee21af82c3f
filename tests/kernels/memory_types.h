/* Structs that the kernels of memory.cu and their test share. */
#ifndef GPURT_TESTS_KERNELS_MEMORY_TYPES_H
#define GPURT_TESTS_KERNELS_MEMORY_TYPES_H

/* Has padding, an array and every size of field. */
typedef struct polynomial {
    signed char degree;
    double scale;
    short coefficients[5];
    unsigned char offset;
} polynomial;

typedef struct strided_view {
    const int *data;
    int stride;
} strided_view;

typedef struct atomic_totals {
    long long least;
    unsigned long long wide_sum;
    double double_sum;
    float float_sum, float_most;
    int sum, difference, most, bits_and, bits_or, bits_xor;
    unsigned wrapped_up, wrapped_down;
} atomic_totals;

#endif
