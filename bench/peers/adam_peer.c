/* The example's Adam step on the host device. With ADAM_UNFUSED set, a kernel for each operation.
 */
#include "adam_step.h"
#include "workloads.h"

static gpurt_client *client;
static gpurt_engine *engine;
static gpurt_stream *stream;
static adam optimiser;
static const job *current;

static void prepare(const job *work) {
    gpurt_client_desc host = {.struct_size = sizeof host, .devices = "host", .checked = -1};
    must(gpurt_client_create(&host, &client));
    must(gpurt_engine_create(client, NULL, &engine));
    stream = gpurt_default_stream(client, 0);
    current = work;
    optimiser = adam_create(engine, stream, (size_t)work->n,
                            (adam_settings){ADAM_RATE, ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON},
                            getenv("ADAM_UNFUSED") != NULL ? GPURT_COMPUTATION_NO_OPTIMIZE : 0);
    must(gpurt_write(stream, optimiser.buffers[GRADIENTS], work->inputs[0], work->input_sizes[0]));
}

static void take_steps(unsigned count) {
    for (unsigned i = 0; i < count; i++) adam_queue_step(&optimiser, stream);
}

static void wait_for_steps(void) {
    must(gpurt_stream_sync(stream));
}

static void read_weights(void) {
    must(gpurt_read(stream, optimiser.buffers[WEIGHTS], current->output, current->output_size));
}

int main(int argc, char **argv) {
    peer steps = {prepare, take_steps, wait_for_steps, read_weights};
    int status = peer_serve(&steps, argc == 2 ? argv[1] : "");
    gpurt_computation_destroy(optimiser.step);
    gpurt_engine_destroy(engine);
    gpurt_client_destroy(client);
    return status;
}
