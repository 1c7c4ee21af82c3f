#include "workloads.h"

#include <err.h>
#include <stdlib.h>

extern const char saxpy_source[];

enum { ELEMENTS = BUFFER_BYTES / sizeof(float), WARM_UP_STEPS = 10000 };

static const float a = 3, x = 5, y = 7;

gpurt_status workbench_launch(const workbench *bench, gpurt_handle out, gpurt_handle in) {
    gpurt_launch_desc desc = gpurt_launch_1d(ELEMENTS, ELEMENTS);
    gpurt_arg args[] = {gpurt_out(out), gpurt_in(in), gpurt_in(bench->y), gpurt_f32(a)};
    return gpurt_launch(bench->stream, bench->saxpy, &desc, args, 4);
}

static gpurt_status launch_saxpy(const workbench *bench) {
    return workbench_launch(bench, bench->out, bench->x);
}

const workload workloads[] = {
    {
        .name = "warm launch, three buffers and a scalar",
        .step = launch_saxpy,
        .launches = 1,
        .limits = {[INSTRUCTIONS] = 1200,
                   [HEAP_ALLOCATIONS] = 0,
                   [QUEUEING_CALLS] = 1.05,
                   [DRIVER_CALLS] = NO_LIMIT},
    },
};
const size_t workload_count = sizeof workloads / sizeof *workloads;

void must(gpurt_status status) {
    if (status != GPURT_OK) errx(EXIT_FAILURE, "%s", gpurt_error_message());
}

static gpurt_handle buffer_of(gpurt_stream *stream, float value) {
    gpurt_handle buffer;
    must(gpurt_alloc(stream, ELEMENTS * sizeof value, &buffer));
    must(gpurt_fill(stream, buffer, &value, sizeof value));
    return buffer;
}

workbench workbench_open(const char *devices) {
    workbench bench = {0};
    gpurt_client_desc client = {.struct_size = sizeof client, .devices = devices, .checked = -1};
    gpurt_status status = gpurt_client_create(&client, &bench.client);
    if (status == GPURT_ERROR_UNAVAILABLE) errx(EXIT_NO_DEVICE, "%s", gpurt_error_message());
    must(status);

    gpurt_kernel_desc kernel = {
        .struct_size = sizeof kernel, .source = saxpy_source, .name = "saxpy"};
    must(gpurt_kernel_create(bench.client, &kernel, &bench.saxpy));
    bench.stream = gpurt_default_stream(bench.client, 0);
    bench.out = buffer_of(bench.stream, 0);
    bench.x = buffer_of(bench.stream, x);
    bench.y = buffer_of(bench.stream, y);
    return bench;
}

void workbench_close(workbench *bench) {
    gpurt_kernel_destroy(bench->saxpy);
    gpurt_client_destroy(bench->client);
}

void workload_run(const workload *work, const workbench *bench, unsigned steps) {
    for (unsigned i = 0; i < steps; i++) must(work->step(bench));
    must(gpurt_stream_sync(bench->stream));
}

void workload_warm_up(const workload *work, const workbench *bench) {
    workload_run(work, bench, WARM_UP_STEPS);
}

void workload_verify(const workload *work, const workbench *bench) {
    float out[ELEMENTS], expected = work->launches > 0 ? a * x + y : 0;
    must(gpurt_read(bench->stream, bench->out, out, sizeof out));
    for (int i = 0; i < ELEMENTS; i++)
        if (out[i] != expected)
            errx(EXIT_FAILURE, "%s: element %d is %g, not %g", work->name, i, out[i], expected);
}
