/* Inputs and comparisons that the kernel tests share. The arrays belong to the fixture. */
#ifndef GPURT_TESTS_KERNELS_DATA_H
#define GPURT_TESTS_KERNELS_DATA_H

#include "harness/harness.h"

/* The same values for the same seed: within [-limit, limit], and within [-limit, limit). */
int32_t *random_ints(fixture *f, size_t count, int32_t limit, uint32_t seed);
float *random_floats(fixture *f, size_t count, float limit, uint32_t seed);

#define new_array(f, type, count) ((type *)scratch(f, (size_t)(count) * sizeof(type)))
#define upload(f, array, count) buffer_from(f, array, (size_t)(count) * sizeof *(array))
#define output_like(f, array, count) junk_buffer(f, (size_t)(count) * sizeof *(array))
/* Filled with a pattern, so that bytes a kernel forgets do not pass for zeros. */
gpurt_handle junk_buffer(fixture *f, size_t size);

#define run_blocks(f, kernel, blocks, threads, ...)                                       \
    run_grid(f, kernel, grid_of((gpurt_dim3){blocks, 1, 1}, (gpurt_dim3){threads, 1, 1}), \
             __VA_ARGS__)
#define run_grid(f, kernel, desc, ...) \
    assert_ok(launch_with((f)->work, kernel, ((gpurt_launch_desc[]){desc}), __VA_ARGS__))
gpurt_launch_desc grid_of(gpurt_dim3 blocks, gpurt_dim3 threads);

static inline int divide_up(int count, int each) {
    return (count + each - 1) / each;
}

static inline int smaller(int a, int b) {
    return a < b ? a : b;
}

/* The whole buffer reads as `expected`. */
#define assert_holds(f, buffer, expected) \
    assert_reads_bytes((f)->reader, buffer, expected, (buffer).size)

/* The buffer's floats are within `tolerance` of the doubles: relative above 1, absolute below. */
#define assert_close(f, buffer, expected, tolerance) \
    check_close(f, buffer, expected, tolerance, CALL_SITE)
void check_close(fixture *f, gpurt_handle buffer, const double *expected, double tolerance,
                 const char *file, int line);

/* For qsort. */
int compare_ints(const void *a, const void *b);

#endif
