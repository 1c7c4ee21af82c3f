#include "data.h"

#include <math.h>

static uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

int32_t *random_ints(fixture *f, size_t count, int32_t limit, uint32_t seed) {
    int32_t *values = new_array(f, int32_t, count);
    uint64_t state = seed;
    for (size_t i = 0; i < count; i++)
        values[i] = (int32_t)(next_random(&state) % (2 * (int64_t)limit + 1) - limit);
    return values;
}

float *random_floats(fixture *f, size_t count, float limit, uint32_t seed) {
    float *values = new_array(f, float, count);
    uint64_t state = seed;
    for (size_t i = 0; i < count; i++)
        values[i] = limit * ((float)(next_random(&state) >> 8) * 0x1p-23F - 1);
    return values;
}

gpurt_handle junk_buffer(fixture *f, size_t size) {
    gpurt_handle buffer = new_buffer(f, f->work, size);
    assert_ok(gpurt_fill(f->work, buffer, "\xa5", 1));
    return buffer;
}

gpurt_launch_desc grid_of(gpurt_dim3 blocks, gpurt_dim3 threads) {
    return (gpurt_launch_desc){
        .struct_size = sizeof(gpurt_launch_desc), .grid = blocks, .block = threads};
}

void check_close(fixture *f, gpurt_handle buffer, const double *expected, double tolerance,
                 const char *file, int line) {
    const float *actual = read_back_at(f, buffer, file, line);
    for (size_t i = 0; i < buffer.size / sizeof *actual; i++) {
        if (fabs(actual[i] - expected[i]) <= tolerance * fmax(1, fabs(expected[i]))) continue;
        print_error("element %zu is %.9g, but should be %.9g\n", i, actual[i], expected[i]);
        _fail(file, line);
    }
}

int compare_ints(const void *a, const void *b) {
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return (left > right) - (left < right);
}
