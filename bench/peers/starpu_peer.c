/* saxpy as StarPU tasks, which it orders by the data that they declare. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <starpu.h>

#include "peer.h"

static const job *saxpy;
static starpu_data_handle_t x_handle, y_handle;

static void must(int status, const char *step) {
    if (status != 0) errx(EXIT_FAILURE, "%s: %s", step, strerror(-status));
}

static void run_saxpy(void *buffers[], void *unused) {
    (void)unused;
    const float *x = (const float *)STARPU_VECTOR_GET_PTR(buffers[0]);
    float *y = (float *)STARPU_VECTOR_GET_PTR(buffers[1]);
    for (int i = 0; i < saxpy->n; i++) y[i] = saxpy->factor * x[i] + y[i];
}

static struct starpu_codelet codelet = {
    .cpu_funcs = {run_saxpy}, .nbuffers = 2, .modes = {STARPU_R, STARPU_RW}};

static starpu_data_handle_t register_floats(void *data) {
    starpu_data_handle_t handle;
    starpu_vector_data_register(&handle, STARPU_MAIN_RAM, (uintptr_t)data, saxpy->n, sizeof(float));
    return handle;
}

static void prepare(const job *work) {
    saxpy = work;
    must(starpu_init(NULL), "starting StarPU");
    x_handle = register_floats(work->inputs[0]);
    y_handle = register_floats(work->output);
}

/* Cheaper than starpu_task_insert. */
static void launch(unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        struct starpu_task *task = starpu_task_create();
        task->cl = &codelet;
        task->handles[0] = x_handle;
        task->handles[1] = y_handle;
        must(starpu_task_submit(task), "submitting");
    }
}

static void wait_for_all(void) {
    must(starpu_task_wait_for_all(), "waiting");
}

static void read_output(void) {
    must(starpu_data_acquire(y_handle, STARPU_R), "reading");
    starpu_data_release(y_handle);
}

int main(int argc, char **argv) {
    int status =
        peer_serve(&(peer){prepare, launch, wait_for_all, read_output}, argc == 2 ? argv[1] : "");
    starpu_data_unregister(x_handle);
    starpu_data_unregister(y_handle);
    starpu_shutdown();
    return status;
}
