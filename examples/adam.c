/* A whole Adam step, written as a dozen tensor operations, runs as one kernel and in place.
 *
 * adam_step.h has the graph. This takes 100 steps with it, and the same steps in plain C.
 */
#include <stdbool.h>

#include "adam_step.h"

enum { COUNT = 10007, STEPS = 100 };

static const adam_settings usual = {.rate = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8};

static float gradients[COUNT], weights[COUNT];
static struct { double weight, mean, variance; } reference[COUNT];

static void step_reference(int t) {
    for (int i = 0; i < COUNT; i++) {
        double g = gradients[i];
        reference[i].mean += (1 - usual.beta1) * (g - reference[i].mean);
        reference[i].variance += (1 - usual.beta2) * (g * g - reference[i].variance);
        double mean = reference[i].mean / (1 - pow(usual.beta1, t));
        double variance = reference[i].variance / (1 - pow(usual.beta2, t));
        reference[i].weight -= usual.rate * mean / (sqrt(variance) + usual.epsilon);
    }
}

/* A weight stays below 0.125, where rounding it to a float 100 times costs less than 4e-7. */
static bool matches_reference(void) {
    int close = 0;
    for (int i = 0; i < COUNT; i++) close += fabs(weights[i] - reference[i].weight) < 5e-7;
    printf("after %d steps, %d of %d weights match the reference\n", STEPS, close, COUNT);
    return close == COUNT;
}

int main(void) {
    gpurt_client *client = open_client();
    gpurt_stream *stream = gpurt_default_stream(client, 0);
    gpurt_engine *engine = NULL;
    must(gpurt_engine_create(client, NULL, &engine));
    adam optimiser = adam_create(engine, stream, COUNT, usual, 0);

    for (int t = 1; t <= STEPS; t++) {
        for (int i = 0; i < COUNT; i++) gradients[i] = (float)(sin(i) + drand48() - 0.5);
        gpurt_write(stream, optimiser.buffers[GRADIENTS], gradients, sizeof gradients);
        adam_queue_step(&optimiser, stream);
        step_reference(t);
    }
    must(gpurt_read(stream, optimiser.buffers[WEIGHTS], weights, sizeof weights));

    gpurt_stats stats = {.struct_size = sizeof stats};
    must(gpurt_client_stats(client, &stats));
    printf("kernels launched: %d\n", (int)stats.launches);
    bool is_right = matches_reference() && stats.launches == STEPS;

    gpurt_computation_destroy(optimiser.step);
    gpurt_engine_destroy(engine);
    gpurt_client_destroy(client);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
