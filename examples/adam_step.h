/* One step of the Adam optimiser, as a graph. */
#ifndef ADAM_STEP_H
#define ADAM_STEP_H

#include <math.h>

#include <gpurt_compute.h>

#include "example.h"

typedef struct adam_settings {
    double rate, beta1, beta2, epsilon;
} adam_settings;

/* The step's inputs. Those before GRADIENTS are its outputs too, so it works in place. */
enum { WEIGHTS, MEAN, VARIANCE, GRADIENTS, STEP_SIZE, VARIANCE_SCALE, INPUT_COUNT };

typedef struct adam {
    adam_settings settings;
    gpurt_computation *step;
    gpurt_handle buffers[INPUT_COUNT];
    int steps_taken;
} adam;

static inline gpurt_value times(gpurt_builder *b, gpurt_value x, gpurt_value y) {
    return gpurt_binary(b, GPURT_OP_MUL, x, y);
}

static inline gpurt_value moving_average(gpurt_builder *b, gpurt_value old, gpurt_value sample,
                                         double beta) {
    return gpurt_binary(b, GPURT_OP_ADD, times(b, old, gpurt_scalar(b, GPURT_DTYPE_F32, beta)),
                        times(b, sample, gpurt_scalar(b, GPURT_DTYPE_F32, 1 - beta)));
}

/* No operation needs a check: a mistake in one is reported when the graph is compiled. */
static inline void add_adam_step(gpurt_builder *b, adam_settings settings, const gpurt_value *in,
                                 gpurt_value *out) {
    gpurt_value squares = times(b, in[GRADIENTS], in[GRADIENTS]);
    out[MEAN] = moving_average(b, in[MEAN], in[GRADIENTS], settings.beta1);
    out[VARIANCE] = moving_average(b, in[VARIANCE], squares, settings.beta2);

    gpurt_value spread = gpurt_unary(b, GPURT_OP_SQRT, times(b, out[VARIANCE], in[VARIANCE_SCALE]));
    spread =
        gpurt_binary(b, GPURT_OP_ADD, spread, gpurt_scalar(b, GPURT_DTYPE_F32, settings.epsilon));
    gpurt_value change = gpurt_binary(b, GPURT_OP_DIV, times(b, out[MEAN], in[STEP_SIZE]), spread);
    out[WEIGHTS] = gpurt_binary(b, GPURT_OP_SUB, in[WEIGHTS], change);
}

/* For `count` weights, which start at zero. `flags` are those of gpurt_computation_create. */
static inline adam adam_create(gpurt_engine *engine, gpurt_stream *stream, size_t count,
                               adam_settings settings, uint32_t flags) {
    adam optimiser = {.settings = settings};
    gpurt_builder *builder = NULL;
    gpurt_value in[INPUT_COUNT], out[GRADIENTS];
    must(gpurt_builder_create(&builder));
    for (int i = 0; i < INPUT_COUNT; i++) {
        gpurt_type type = {GPURT_DTYPE_F32, 1, {i <= GRADIENTS ? count : 1}};
        in[i] = gpurt_parameter(builder, type);
        gpurt_alloc(stream, gpurt_type_size(type), &optimiser.buffers[i]);
        gpurt_fill(stream, optimiser.buffers[i], &(float){0}, sizeof(float));
    }
    add_adam_step(builder, settings, in, out);
    must(gpurt_computation_create(engine, builder, out, COUNT_OF(out), flags, &optimiser.step));
    gpurt_builder_destroy(builder);
    return optimiser;
}

/* The bias corrections change with each step, so they are inputs, and nothing is compiled again. */
static inline void adam_queue_step(adam *optimiser, gpurt_stream *stream) {
    adam_settings settings = optimiser->settings;
    gpurt_handle *buffers = optimiser->buffers;
    int t = ++optimiser->steps_taken;
    float step_size = (float)(settings.rate / (1 - pow(settings.beta1, t)));
    float variance_scale = (float)(1 / (1 - pow(settings.beta2, t)));
    gpurt_fill(stream, buffers[STEP_SIZE], &step_size, sizeof step_size);
    gpurt_fill(stream, buffers[VARIANCE_SCALE], &variance_scale, sizeof variance_scale);
    must(gpurt_computation_run(stream, optimiser->step, buffers, INPUT_COUNT, buffers, GRADIENTS));
}

#endif
