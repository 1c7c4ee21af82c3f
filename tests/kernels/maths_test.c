/* The maths library, half precision, and the kernels that machine learning is made of. */
#include <float.h>
#include <math.h>

#include "data.h"
#include "maths_functions.h"

#define KERNEL(name) kernel_in(f, "maths.cu", name)

#define DESCRIBE(name, lowest, highest) {#name, name, lowest, highest},
static const struct {
    const char *name;
    double (*reference)(double);
    double lowest, highest;
} functions[] = {MATHS_FUNCTIONS(DESCRIBE)};

enum { SAMPLES = 64, VALUES = COUNT_OF(functions) * SAMPLES };
enum { HALF_BITS = 11, BFLOAT_BITS = 8 };

static double input_at(int i) {
    double lowest = functions[i / SAMPLES].lowest, highest = functions[i / SAMPLES].highest;
    return lowest + (highest - lowest) * (i % SAMPLES) / (SAMPLES - 1);
}

/* Allows for CUDA's error and the C library's: a few units in the last place each. */
static void check_function(int i, double input, double actual, double epsilon) {
    double expected = functions[i / SAMPLES].reference(input);
    if (fabs(actual - expected) <= 12 * epsilon * fabs(expected)) return;
    fail_msg("%s(%.17g) is %.17g, but should be %.17g", functions[i / SAMPLES].name, input, actual,
             expected);
}

DEVICE_TEST(float_maths_functions_match_those_of_c) {
    float in[VALUES];
    for (int i = 0; i < VALUES; i++) in[i] = (float)input_at(i);
    gpurt_handle values = upload(f, in, VALUES);
    run_blocks(f, KERNEL("float_functions"), VALUES / SAMPLES, SAMPLES, gpurt_inout(values));
    const float *actual = read_back(f, values);
    for (int i = 0; i < VALUES; i++) check_function(i, in[i], actual[i], FLT_EPSILON);
}

DEVICE_TEST(double_maths_functions_match_those_of_c) {
    double in[VALUES];
    for (int i = 0; i < VALUES; i++) in[i] = input_at(i);
    gpurt_handle values = upload(f, in, VALUES);
    run_blocks(f, KERNEL("double_functions"), VALUES / SAMPLES, SAMPLES, gpurt_inout(values));
    const double *actual = read_back(f, values);
    for (int i = 0; i < VALUES; i++) check_function(i, in[i], actual[i], DBL_EPSILON);
}

DEVICE_TEST(fast_maths_intrinsics_are_close) {
    const float *in = random_floats(f, SAMPLES, 3, 1);
    double expected[4 * SAMPLES], *next = expected;
    for (int i = 0; i < SAMPLES; i++) {
        double x = in[i];
        *next++ = exp(x);
        *next++ = sin(x);
        *next++ = log(x + 4) * sqrt(x + 4);
        *next++ = pow(x + 4, x);
    }
    gpurt_handle out = output_like(f, in, COUNT_OF(expected));
    run_blocks(f, KERNEL("fast_functions"), 1, SAMPLES, gpurt_out(out),
               gpurt_in(upload(f, in, SAMPLES)));
    assert_close(f, out, expected, 3e-6);
}

/* To nearest even in a format with so many significant bits, whose subnormals are half's if it
 * is half, and out of these tests' reach otherwise. */
static double narrow(double value, int bits) {
    int exponent = 0;
    frexp(value, &exponent);
    if (bits == HALF_BITS && exponent < -13) exponent = -13;
    return ldexp(rint(ldexp(value, bits - exponent)), exponent - bits);
}

static void check_narrow_steps(fixture *f, const char *name, int bits, float limit) {
    double expected[4 * SAMPLES];
    const float *in = random_floats(f, COUNT_OF(expected), limit, bits);
    for (size_t i = 0; i < COUNT_OF(expected); i += 4) {
        double a[] = {narrow(in[i], bits), narrow(in[i + 1], bits)};
        double b[] = {narrow(in[i + 2], bits), narrow(in[i + 3], bits)};
        expected[i] = narrow(a[0] + b[0], bits);
        expected[i + 1] = narrow(a[1] * b[1], bits);
        expected[i + 2] = fmax(a[0], b[1]);
        expected[i + 3] = fabs(narrow(a[1] - b[0], bits));
    }
    gpurt_handle values = upload(f, in, COUNT_OF(expected));
    run_blocks(f, KERNEL(name), 1, SAMPLES, gpurt_inout(values));
    assert_close(f, values, expected, 0);
}

DEVICE_TEST(half_and_bfloat_arithmetic_round_at_every_step) {
    check_narrow_steps(f, "half_steps", HALF_BITS, 200);
    check_narrow_steps(f, "half_steps", HALF_BITS, 0.004F);
    check_narrow_steps(f, "bfloat_steps", BFLOAT_BITS, 1e6F);
}

DEVICE_TEST(half_atomics_leave_their_neighbours_alone) {
    const uint16_t zeros[4] = {0}, thrice_128[] = {0x5800, 0x5800, 0x5800, 0};
    const uint16_t plus_384_minus_768[] = {0x5e00, 0xe200};
    gpurt_handle counts = upload(f, zeros, 4), pair = upload(f, zeros, 2);
    run_blocks(f, KERNEL("count_in_halves"), 8, 48, gpurt_inout(counts), gpurt_inout(pair));
    assert_holds(f, counts, thrice_128);
    assert_holds(f, pair, plus_384_minus_768);
}

static void check_matmul(fixture *f, const char *name, int bits) {
    enum { M = 35, N = 20, K = 50, A_SIZE = M * K, B_SIZE = K * N, C_SIZE = M * N, TILE = 16 };
    const float *a = random_floats(f, A_SIZE, 1, 2), *b = random_floats(f, B_SIZE, 1, 3);
    double expected[C_SIZE] = {0};
    for (int i = 0; i < C_SIZE; i++)
        for (int k = 0; k < K; k++)
            expected[i] += narrow(a[i / N * K + k], bits) * narrow(b[k * N + i % N], bits);
    gpurt_handle c = output_like(f, a, C_SIZE);
    gpurt_dim3 tiles = {divide_up(N, TILE), divide_up(M, TILE), 1};
    run_grid(f, KERNEL(name), grid_of(tiles, (gpurt_dim3){TILE, TILE, 1}), gpurt_out(c),
             gpurt_in(upload(f, a, A_SIZE)), gpurt_in(upload(f, b, B_SIZE)), gpurt_i32(M),
             gpurt_i32(N), gpurt_i32(K));
    assert_close(f, c, expected, 1e-5);
}

DEVICE_TEST(a_tiled_matmul_is_right_where_its_tiles_overhang) {
    check_matmul(f, "matmul", FLT_MANT_DIG);
    check_matmul(f, "matmul_bfloat", BFLOAT_BITS);
}

enum { ROWS = 5, COLUMNS = 333, CELLS = ROWS * COLUMNS };

DEVICE_TEST(softmax_copes_with_large_and_masked_scores) {
    float *in = random_floats(f, CELLS, 4, 4);
    for (int i = 0; i < CELLS; i++)
        in[i] = i % 7 == 0 ? -INFINITY : in[i] + (float)(i - i % COLUMNS);
    double expected[CELLS];
    for (int first = 0; first < CELLS; first += COLUMNS) {
        double sum = 0;
        for (int i = first; i < first + COLUMNS; i++) sum += exp((double)in[i] - first);
        for (int i = first; i < first + COLUMNS; i++)
            expected[i] = exp((double)in[i] - first) / sum;
    }
    gpurt_handle out = output_like(f, in, CELLS);
    run_blocks(f, KERNEL("softmax"), ROWS, 96, gpurt_overwrite(out), gpurt_in(upload(f, in, CELLS)),
               gpurt_i32(COLUMNS));
    assert_close(f, out, expected, 5e-8);
}

DEVICE_TEST(layer_norm_and_gelu_match_plain_c) {
    const float *in = random_floats(f, CELLS, 10, 5), *gain = random_floats(f, COLUMNS, 2, 6);
    double expected[CELLS];
    for (int first = 0; first < CELLS; first += COLUMNS) {
        const float *row = in + first;
        double mean = 0, variance = 0;
        for (int i = 0; i < COLUMNS; i++) mean += row[i] / (double)COLUMNS;
        for (int i = 0; i < COLUMNS; i++) variance += pow(row[i] - mean, 2) / COLUMNS;
        for (int i = 0; i < COLUMNS; i++) {
            double x = (row[i] - mean) / sqrt(variance + 0.125) * gain[i];
            expected[first + i] = x * erfc(-x / M_SQRT2) / 2;
        }
    }
    gpurt_handle rows = upload(f, in, CELLS);
    run_blocks(f, KERNEL("layer_norm_gelu"), ROWS, 128, gpurt_inout(rows),
               gpurt_in(upload(f, gain, COLUMNS)), gpurt_i32(COLUMNS), gpurt_f32(0.125F));
    assert_close(f, rows, expected, 2e-6);
}
