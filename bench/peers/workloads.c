#include "workloads.h"

#include <math.h>
#include <string.h>

/* BLOCK, the tiles and BINS are as in the kernels. */
enum { BLOCK = 256, MATMUL_TILE = 16, TRANSPOSE_TILE = 32, TRANSPOSE_ROWS = 8, BINS = 256 };
enum { TINY = 32, LARGE = 1 << 24, SIDE = 4096, ROWS = 4096, WIDTH = 1024, STENCIL_TILE = 16 };

#define FLOATS(count) (sizeof(float) * (count))

static void solve_saxpy(const job *work, double *out) {
    for (int i = 0; i < work->n; i++) out[i] = work->factor * work->inputs[0][i];
}

static const problem tiny_saxpy = {
    .work = {.kernel = "saxpy",
             .option = "-DONLY_SAXPY",
             .grid = {1, 1},
             .block = {TINY, 1},
             .n = TINY,
             .factor = 2,
             .input_count = 1,
             .input_sizes = {FLOATS(TINY)},
             .output_size = FLOATS(TINY)},
    .levels = 2,
    .solve = solve_saxpy,
    .accumulates = true,
};

/* The part of a job that gives a thread to each of LARGE floats. */
#define OVER_A_LARGE_ARRAY                                                         \
    .grid = {LARGE / BLOCK, 1}, .block = {BLOCK, 1}, .n = LARGE, .input_count = 1, \
    .input_sizes = {FLOATS(LARGE)}

static const problem saxpy = {
    .work = {.kernel = "saxpy", OVER_A_LARGE_ARRAY, .factor = 2, .output_size = FLOATS(LARGE)},
    .levels = 256,
    .solve = solve_saxpy,
    .accumulates = true,
};

static void solve_reduce(const job *work, double *out) {
    for (int i = 0; i < work->n; i++) out[i / BLOCK] += work->inputs[0][i];
}

static const problem reduce = {
    .work = {.kernel = "reduce", OVER_A_LARGE_ARRAY, .output_size = FLOATS(LARGE / BLOCK)},
    .levels = 256,
    .solve = solve_reduce,
};

static void solve_scan(const job *work, double *out) {
    for (int i = 0; i < work->n; i++) out[i] = work->inputs[0][i] + (i % BLOCK ? out[i - 1] : 0);
}

static const problem scan = {
    .work = {.kernel = "scan", OVER_A_LARGE_ARRAY, .output_size = FLOATS(LARGE)},
    .levels = 256,
    .solve = solve_scan,
};

static void solve_matmul(const job *work, double *out) {
    const float *a = work->inputs[0], *b = work->inputs[1];
    int n = work->n;
    for (int row = 0; row < n; row++)
        for (int k = 0; k < n; k++)
            for (int column = 0; column < n; column++)
                out[row * n + column] += a[row * n + k] * b[k * n + column];
}

#define MATMUL(side)                                                            \
    {                                                                           \
        .work = {.kernel = "matmul",                                            \
                 .grid = {(side) / MATMUL_TILE, (side) / MATMUL_TILE},          \
                 .block = {MATMUL_TILE, MATMUL_TILE},                           \
                 .n = (side),                                                   \
                 .input_count = 2,                                              \
                 .input_sizes = {FLOATS(side) * (side), FLOATS(side) * (side)}, \
                 .output_size = FLOATS(side) * (side)},                         \
        .levels = 64, .solve = solve_matmul,                                    \
    }

static const problem matmul = MATMUL(512), large_matmul = MATMUL(1024);

static void solve_softmax(const job *work, double *out) {
    const float *in = work->inputs[0];
    for (int row = 0; row < ROWS; row++, in += WIDTH, out += WIDTH) {
        double sum = 0;
        for (int i = 0; i < WIDTH; i++) sum += out[i] = expf(in[i]);
        for (int i = 0; i < WIDTH; i++) out[i] /= sum;
    }
}

/* The part of a job that gives a block to each row. */
#define OVER_ROWS \
    .grid = {ROWS, 1}, .block = {BLOCK, 1}, .n = WIDTH, .output_size = FLOATS(WIDTH) * ROWS

static const problem softmax = {
    .work = {.kernel = "softmax",
             OVER_ROWS,
             .input_count = 1,
             .input_sizes = {FLOATS(WIDTH) * ROWS}},
    .levels = 256,
    .solve = solve_softmax,
    .tolerance = 1e-5 / WIDTH,
};

static void solve_layer_norm(const job *work, double *out) {
    const float *in = work->inputs[0], *gain = work->inputs[1], *bias = work->inputs[2];
    for (int row = 0; row < ROWS; row++, in += WIDTH, out += WIDTH) {
        double mean = 0, variance = 0;
        for (int i = 0; i < WIDTH; i++) mean += in[i] / WIDTH;
        for (int i = 0; i < WIDTH; i++) variance += (in[i] - mean) * (in[i] - mean) / WIDTH;
        double scale = 1 / sqrt(variance + work->factor);
        for (int i = 0; i < WIDTH; i++) out[i] = (in[i] - mean) * scale * gain[i] + bias[i];
    }
}

static const problem layer_norm = {
    .work = {.kernel = "layer_norm",
             OVER_ROWS,
             .factor = 1e-5f,
             .input_count = 3,
             .input_sizes = {FLOATS(WIDTH) * ROWS, FLOATS(WIDTH), FLOATS(WIDTH)}},
    .levels = 256,
    .solve = solve_layer_norm,
    .tolerance = 1e-5,
};

static void solve_transpose(const job *work, double *out) {
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) out[y * SIDE + x] = work->inputs[0][x * SIDE + y];
}

/* The part of a job that makes one square from another, a tile for each block. */
#define OVER_A_SQUARE(tile)                                              \
    .grid = {SIDE / (tile), SIDE / (tile)}, .n = SIDE, .input_count = 1, \
    .input_sizes = {FLOATS(SIDE) * SIDE}, .output_size = FLOATS(SIDE) * SIDE

static const problem transpose = {
    .work = {.kernel = "transpose",
             OVER_A_SQUARE(TRANSPOSE_TILE),
             .block = {TRANSPOSE_TILE, TRANSPOSE_ROWS}},
    .levels = 256,
    .solve = solve_transpose,
};

static void solve_stencil(const job *work, double *out) {
    const float *in = work->inputs[0];
    for (int i = 0; i < SIDE * SIDE; i++) {
        int x = i % SIDE, y = i / SIDE;
        bool inside = x > 0 && y > 0 && x < SIDE - 1 && y < SIDE - 1;
        out[i] = inside ? (in[i - 1] + in[i + 1] + in[i - SIDE] + in[i + SIDE]) / 4 : in[i];
    }
}

static const problem stencil = {
    .work = {.kernel = "stencil",
             OVER_A_SQUARE(STENCIL_TILE),
             .block = {STENCIL_TILE, STENCIL_TILE}},
    .levels = 256,
    .solve = solve_stencil,
};

static void solve_histogram(const job *work, double *out) {
    for (int i = 0; i < work->n; i++) out[(int)(work->inputs[0][i] * BINS)]++;
}

static const problem histogram = {
    .work = {.kernel = "histogram",
             .grid = {256, 1},
             .block = {BINS, 1},
             .n = LARGE,
             .input_count = 1,
             .input_sizes = {FLOATS(LARGE)},
             .output_size = BINS * sizeof(unsigned)},
    .levels = BINS,
    .solve = solve_histogram,
    .accumulates = true,
    .counts = true,
};

/* While a gradient stays the same, its corrected averages are itself and its square. */
static void solve_adam(const job *work, double *out) {
    const float *gradients = work->inputs[0];
    for (int i = 0; i < work->n; i++)
        out[i] = -ADAM_RATE * gradients[i] / (gradients[i] + ADAM_EPSILON);
}

static const problem adam = {
    .work = {OVER_A_LARGE_ARRAY, .output_size = FLOATS(LARGE)},
    .levels = 256,
    .solve = solve_adam,
    .tolerance = ADAM_RATE / 100,
    .accumulates = true,
};

static const workload workloads[] = {
    {"launches", &tiny_saxpy, MEASURE_LAUNCHES, 100000},
    {"round-trip", &tiny_saxpy, MEASURE_ROUND_TRIPS, 5000},
    {"saxpy", &saxpy, MEASURE_LAUNCHES, 5},
    {"reduce", &reduce, MEASURE_LAUNCHES, 1},
    {"matmul", &matmul, MEASURE_LAUNCHES, 1},
    {"softmax", &softmax, MEASURE_LAUNCHES, 1},
    {"layer-norm", &layer_norm, MEASURE_LAUNCHES, 1},
    {"transpose", &transpose, MEASURE_LAUNCHES, 1},
    {"stencil", &stencil, MEASURE_LAUNCHES, 1},
    {"histogram", &histogram, MEASURE_LAUNCHES, 1},
    {"scan", &scan, MEASURE_LAUNCHES, 1},
    {"adam", &adam, MEASURE_LAUNCHES, 2},
    {"cores", &large_matmul, MEASURE_LAUNCHES, 1},
    {"return", &large_matmul, MEASURE_RETURN, 1},
    {"idle", &matmul, MEASURE_IDLE, 1},
};

const workload *workload_find(const char *name) {
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++)
        if (strcmp(workloads[i].name, name) == 0) return &workloads[i];
    return NULL;
}
