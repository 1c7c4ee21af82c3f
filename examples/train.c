/* A training loop that drops its bad batches and still converges.
 *
 * When the loader fails it leaves NaNs behind, and says so as it unmaps the batch. The step is
 * then skipped, which taints the weights but leaves their values alone, so gpurt_untaint can take
 * them back. The loop keeps no copy of the weights, and never reads them.
 */
#include <math.h>
#include <stdbool.h>

#include "example.h"

extern const char train_source[];

enum { FEATURES = 4, SAMPLES = 64, STEPS = 100, BAD_BATCH_EVERY = 40 };

static const float true_weights[FEATURES] = {2, -3, 0.5F, 1};

typedef struct sample {
    float inputs[FEATURES], value;
} sample;

typedef struct model {
    gpurt_stream *stream;
    gpurt_kernel *predict, *update;
    gpurt_handle weights, errors;
} model;

static void load_batch(gpurt_handle batch, int step) {
    bool is_bad = step % BAD_BATCH_EVERY == 0;
    void *memory = NULL;
    must(gpurt_map(batch, GPURT_OUT, &memory));
    sample *samples = memory;
    for (sample *s = samples; s < samples + SAMPLES; s++) {
        s->value = is_bad ? NAN : 0;
        for (int i = 0; i < FEATURES; i++) {
            s->inputs[i] = (float)(2 * drand48() - 1);
            s->value += true_weights[i] * s->inputs[i];
        }
    }
    must(gpurt_unmap(batch, is_bad ? "the record's checksum is wrong" : NULL));
}

static void queue_step(const model *m, gpurt_handle batch) {
    gpurt_launch_desc each_sample = gpurt_launch_1d(SAMPLES, SAMPLES);
    gpurt_arg predict[] = {gpurt_out(m->errors), gpurt_in(batch), gpurt_in(m->weights),
                           gpurt_i32(FEATURES)};
    gpurt_launch(m->stream, m->predict, &each_sample, predict, COUNT_OF(predict));

    gpurt_launch_desc each_weight = gpurt_launch_1d(FEATURES, FEATURES);
    gpurt_arg update[] = {gpurt_inout(m->weights), gpurt_in(batch), gpurt_in(m->errors),
                          gpurt_i32(SAMPLES), gpurt_f32(0.5F)};
    gpurt_launch(m->stream, m->update, &each_weight, update, COUNT_OF(update));
}

/* Only the loader's failures are forgiven. Any other stays on the weights, for the read to tell. */
static bool drop_if_bad(const model *m, int step) {
    gpurt_failure failure = {.struct_size = sizeof failure};
    if (gpurt_explain(m->weights, &failure) != GPURT_TAINTED) return false;
    if (failure.cause != GPURT_ERROR_EXTERNAL || !failure.untouched) return false;
    printf("dropping batch %d, because %s\n", step, gpurt_error_message());
    must(gpurt_untaint(m->stream, m->weights, failure.id, 0));
    return true;
}

static bool has_converged(const model *m) {
    float weights[FEATURES];
    must(gpurt_read(m->stream, m->weights, weights, sizeof weights));
    bool is_close = true;
    for (int i = 0; i < FEATURES; i++) {
        printf("weight %d is %7.4f, and should be %7.4f\n", i, weights[i], true_weights[i]);
        is_close = is_close && fabsf(weights[i] - true_weights[i]) < 1e-3F;
    }
    return is_close;
}

int main(void) {
    gpurt_client *client = open_client();
    gpurt_stream *stream = gpurt_default_stream(client, 0);
    model m = {
        .stream = stream,
        .predict = kernel_from(client, train_source, "predict"),
        .update = kernel_from(client, train_source, "update"),
        .weights = labelled_buffer(stream, "weights", FEATURES * sizeof(float)),
        .errors = labelled_buffer(stream, "errors", SAMPLES * sizeof(float)),
    };
    gpurt_fill(stream, m.weights, &(float){0}, sizeof(float));
    gpurt_handle batch;
    gpurt_alloc_pinned(stream, SAMPLES * sizeof(sample), &batch);
    gpurt_set_label(batch, "batch");

    int dropped = 0;
    for (int step = 1; step <= STEPS; step++) {
        load_batch(batch, step);
        queue_step(&m, batch);
        dropped += drop_if_bad(&m, step);
    }
    bool is_right = has_converged(&m) && dropped == STEPS / BAD_BATCH_EVERY;

    gpurt_kernel_destroy(m.predict);
    gpurt_kernel_destroy(m.update);
    gpurt_client_destroy(client);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
