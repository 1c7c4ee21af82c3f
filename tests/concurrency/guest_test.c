/* gpurt inside an application that uses CUDA itself. */
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "concurrency/steps.h"
#include "double/double.h"

/* A driver call of the application's, which succeeds. */
#define CU(name, ...) assert_int_equal(DRIVER_FUNCTION(name)(__VA_ARGS__), CUDA_SUCCESS)

typedef struct application {
    CUcontext context;
    CUdevice device;
    CUstream stream;
} application;

static application application_start(CUdevice device) {
    application app = {.device = device};
    CU(cuDevicePrimaryCtxRetain, &app.context, device);
    CU(cuCtxPushCurrent, app.context);
    CU(cuStreamCreateWithPriority, &app.stream, CU_STREAM_DEFAULT, -1);
    return app;
}

static void application_end(const application *app) {
    CUcontext popped = NULL;
    CU(cuStreamDestroy, app->stream);
    CU(cuCtxPopCurrent, &popped);
    assert_ptr_equal(popped, app->context);
    CU(cuCtxGetCurrent, &popped);
    assert_null(popped);
    CU(cuDevicePrimaryCtxRelease, app->device);
}

static void end_own_capture(const application *app) {
    CUgraph graph = NULL;
    size_t nodes = 1;
    CU(cuStreamEndCapture, app->stream, &graph);
    CU(cuGraphGetNodes, graph, NULL, &nodes);
    assert_int_equal(nodes, 0);
    CU(cuGraphDestroy, graph);
}

static void assert_undisturbed(const application *app) {
    CUcontext current = NULL;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CU(cuCtxGetCurrent, &current);
    CU(cuStreamIsCapturing, app->stream, &status);
    CU(cuThreadExchangeStreamCaptureMode, &mode);
    assert_ptr_equal(current, app->context);
    assert_int_equal(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    assert_int_equal(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void use_memory(fixture *f) {
    gpurt_stream *far = new_stream(f, 1);
    gpurt_handle data = buffer_of(f, 1, 2), pinned = new_pinned(f, 8), there = word_on(f, far, 5);
    void *bytes = NULL;
    assert_ok(gpurt_fill(f->work, pinned, "abcdefgh", 8));
    assert_ok(gpurt_copy(far, words(data, 0, 1), there));
    assert_ok(gpurt_copy(f->reader, pinned, wrapped(f, address_of(data), data.size)));
    assert_ok(gpurt_map(pinned, GPURT_IN, &bytes));
    assert_ok(gpurt_unmap(pinned, NULL));
    assert_reads(f->reader, pinned, 5, 2);
    freed_buffer(f, 8 << 20);
    assert_ok(gpurt_client_trim(f->client));
    gpurt_handle too_large = {0};
    assert_status(gpurt_alloc(far, (size_t)1 << 40, &too_large), GPURT_ERROR_OUT_OF_MEMORY);
    assert_ok(gpurt_free(too_large));
}

static void use_kernels(fixture *f) {
    gpurt_handle count = buffer_of(f, 0), copy = buffer_of(f, 0), mailbox = {0};
    gpurt_kernel_info info = {.struct_size = sizeof info};
    assert_ok(gpurt_kernel_get_info(suite_kernel(f, "post"), 1, &info));
    assert_ok(gpurt_kernel_get_variable(suite_kernel(f, "post"), 0, "mailbox", &mailbox));
    assert_reads(f->reader, adopt_buffer(f, mailbox), 0);
    gpurt_launch_desc desc = gpurt_launch_1d(1, 1);
    desc.grid_from = buffer_of(f, 3, 1, 1);
    desc.budget_ms = 600000;
    assert_ok(count_threads(f, f->work, desc, count));
    assert_ok(copy_outside(f->reader, &(outside_copy){0}, count, copy));
    assert_ok(wait_one(copy, GPURT_FOREVER));
    spoiled(f, copy);
    take_back(f, copy);
    assert_reads(f->reader, copy, 3);
}

static void use_streams_and_events(fixture *f) {
    gpurt_event *start = new_event(f, GPURT_EVENT_TIMING), *end = new_event(f, GPURT_EVENT_TIMING);
    gpurt_stream *urgent = stream_of_priority(f, 0, -1), *borrowed = NULL;
    void *native = NULL;
    assert_ok(gpurt_stream_get_native(urgent, &native));
    assert_ok(gpurt_stream_wrap(f->client, 0, native, &borrowed));
    assert_ok(gpurt_event_record(start, borrowed));
    assert_ok(gpurt_stream_wait_event(f->work, start));
    assert_ok(gpurt_stream_wait_stream(f->reader, f->work));
    assert_ok(gpurt_event_record(end, f->reader));
    assert_ok(gpurt_stream_flush(f->reader));
    assert_true(gpurt_event_query(end) <= GPURT_NOT_READY);
    assert_true(gpurt_stream_query(f->reader) <= GPURT_NOT_READY);
    assert_ok(gpurt_event_elapsed_ms(start, end, &(double){0}));
    assert_ok(gpurt_event_sync(end));
    assert_ok(gpurt_stream_sync(borrowed));
    gpurt_stream_destroy(borrowed);
}

static void use_graphs(fixture *f) {
    gpurt_handle first = buffer_of(f, 0), second = buffer_of(f, 10);
    gpurt_graph *graph = capture_increment(f, first);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_ok(set_args(graph, 0, 0, gpurt_inout(second)));
    assert_ok(gpurt_graph_launch(f->work, graph));
    gpurt_graph_destroy(graph);
    assert_reads(f->reader, second, 11);
}

/* The guest's client is made and destroyed inside the application's capture. */
DEVICE_TEST(f08_the_applications_context_and_capture_survive_every_kind_of_call) {
    void (*const uses[])(fixture *) = {use_memory, use_kernels, use_streams_and_events, use_graphs};
    fixture_reopen(f, &(gpurt_client_desc){.devices = "host"});
    for (CUdevice device = 0; device < 2; device++) {
        application app = application_start(device);
        CU(cuStreamBeginCapture, app.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
        fixture *guest = fixture_open(NULL);
        assert_undisturbed(&app);
        for (size_t i = 0; i < COUNT_OF(uses); i++) {
            uses[i](guest);
            assert_undisturbed(&app);
        }
        fixture_close(guest);
        assert_undisturbed(&app);
        end_own_capture(&app);
        application_end(&app);
    }
}

/* No fixture: that would load the double. With no driver there is no schedule to seed. */
TEST(f08_loading_the_library_and_choosing_host_never_start_cuda) {
    gpurt_client_desc desc = {.struct_size = sizeof desc, .devices = "host"};
    gpurt_client *client = NULL;
    gpurt_kernel *kernel = NULL;
    gpurt_kernel_desc source = {.struct_size = sizeof source,
                                .source = "__global__ void answer(int *out) { *out = 42; }",
                                .name = "answer"};
    gpurt_handle out = {0};
    assert_null(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    desc.cache_dir = ""; /* So that NVRTC runs. */
    assert_ok(gpurt_client_create(&desc, &client));
    gpurt_stream *stream = gpurt_current_stream(client);
    assert_ok(gpurt_kernel_create(client, &source, &kernel));
    assert_ok(gpurt_alloc_pinned(stream, sizeof(int32_t), &out));
    assert_ok(launch(stream, kernel, 1, gpurt_out(out)));
    assert_reads(stream, out, 42);
    gpurt_kernel_destroy(kernel);
    gpurt_client_destroy(client);
    assert_false(DRIVER_FUNCTION(cuda_double_init_was_called)());
}

/* The child's exit status: 0, or the number of the first call that was not refused. */
static int use_inherited_client(fixture *f, gpurt_handle data, gpurt_event *event,
                                gpurt_graph *graph) {
    gpurt_handle unborn = {0};
    const gpurt_status statuses[] = {
        increment(f, f->work, data),
        gpurt_read(f->work, data, &(int32_t){0}, sizeof(int32_t)),
        gpurt_alloc(f->work, 4, &unborn),
        check_one(data),
        wait_one(data, GPURT_FOREVER),
        gpurt_free(data),
        gpurt_event_record(event, f->work),
        gpurt_event_sync(event),
        gpurt_stream_wait_stream(f->work, f->reader),
        gpurt_stream_sync(f->work),
        gpurt_capture_begin(f->work),
        gpurt_graph_launch(f->work, graph),
        gpurt_client_sync(f->client),
    };
    gpurt_graph_destroy(graph);
    gpurt_event_destroy(event);
    gpurt_stream_destroy(f->work);
    gpurt_client_destroy(f->client);
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i] != GPURT_ERROR_INVALID_STATE) return (int)i + 1;
    return 0;
}

DEVICE_TEST(f08_an_inherited_client_fails_cleanly_after_a_fork) {
    gpurt_handle data = buffer_of(f, 0);
    gpurt_event *event = new_event(f, 0);
    gpurt_graph *graph = capture_increment(f, data);
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_ok(gpurt_event_record(event, f->work));
    assert_held(data); /* Other threads have now left ASan's allocator, which a fork can wedge. */

    pid_t child = fork();
    if (child == 0) _exit(use_inherited_client(f, data, event, graph));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    gate_open(gate);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), 0);
    assert_reads(f->reader, data, 1);
    gpurt_graph_destroy(graph);
}

DEVICE_TEST(s10_a_priority_reaches_the_driver_even_when_queues_are_shared) {
    fixture_reopen(f, &(gpurt_client_desc){.max_streams = 1});
    application app = application_start(0);
    for (int32_t asked = 0; asked >= -1; asked--) {
        void *native = NULL;
        int priority = 99;
        assert_ok(gpurt_stream_get_native(stream_of_priority(f, 0, asked), &native));
        CU(cuStreamGetPriority, native, &priority);
        assert_int_equal(priority, asked);
    }
    application_end(&app);
}

static gpurt_stream *wrap_stream(fixture *f, CUstream native) {
    gpurt_stream *stream = NULL;
    void *reported = f;
    assert_ok(gpurt_stream_wrap(f->client, 0, native, &stream));
    assert_ok(gpurt_stream_get_native(stream, &reported));
    assert_ptr_equal(reported, native);
    return stream;
}

/* The ways to come after the application's work on `stream`. Each gives the stream to go on with.
 */
static gpurt_stream *after_nothing(fixture *f, gpurt_stream *stream) {
    (void)f;
    return stream;
}

static gpurt_stream *after_a_sync(fixture *f, gpurt_stream *stream) {
    assert_ok(gpurt_stream_sync(stream));
    return f->reader;
}

static gpurt_stream *after_an_event(fixture *f, gpurt_stream *stream) {
    gpurt_event *event = new_event(f, 0);
    assert_ok(gpurt_event_record(event, stream));
    assert_ok(gpurt_event_sync(event));
    return f->reader;
}

static gpurt_stream *after_a_wait(fixture *f, gpurt_stream *stream) {
    assert_ok(gpurt_stream_wait_stream(f->reader, stream));
    return f->reader;
}

/* The double leaves the memset undone until something that is ordered after it is awaited. */
static void assert_own_work_is_covered(fixture *f, gpurt_stream *stream) {
    gpurt_stream *(*const ways[])(fixture *, gpurt_stream *) = {after_nothing, after_a_sync,
                                                                after_an_event, after_a_wait};
    gpurt_handle data = buffer_of(f, 0), seen = buffer_of(f, 0);
    void *native = NULL;
    assert_ok(gpurt_stream_get_native(stream, &native));
    for (uint32_t i = 0; i < COUNT_OF(ways); i++) {
        assert_ok(gpurt_client_sync(f->client));
        CU(cuMemsetD32Async, (CUdeviceptr)address_of(data), i + 1, 1, native);
        assert_ok(add(f, ways[i](f, stream), data, seen, 10));
        assert_reads(f->reader, seen, (int32_t)i + 11);
    }
}

DEVICE_TEST(the_applications_work_keeps_its_place_in_a_wrapped_legacy_or_native_stream) {
    application app = application_start(0);
    gpurt_stream *own = wrap_stream(f, app.stream), *legacy = wrap_stream(f, NULL);
    assert_int_equal(gpurt_stream_priority(own), -1);
    assert_own_work_is_covered(f, own);
    assert_own_work_is_covered(f, legacy);
    assert_own_work_is_covered(f, f->work);
    gpurt_stream_destroy(own);
    gpurt_stream_destroy(legacy);
    application_end(&app);
}

DEVICE_TEST(a_read_or_a_grid_from_comes_after_the_applications_work_on_its_stream) {
    application app = application_start(0);
    gpurt_stream *stream = adopt_stream(f, wrap_stream(f, app.stream));
    gpurt_handle count = buffer_of(f, 0);
    gpurt_launch_desc desc = gpurt_launch_1d(1, 1);
    assert_ok(count_threads(f, stream, desc, count));
    desc.grid_from = buffer_of(f, 1, 1, 1);
    CUdeviceptr width = (CUdeviceptr)address_of(desc.grid_from);
    assert_ok(gpurt_client_sync(f->client));

    CU(cuMemsetD32Async, width, 7, 1, app.stream);
    assert_reads(stream, desc.grid_from, 7, 1, 1);
    CU(cuMemsetD32Async, width, 20, 1, app.stream);
    assert_ok(count_threads(f, stream, desc, count));
    assert_reads(stream, count, 21);
    application_end(&app);
}

DEVICE_TEST(work_that_another_gpu_does_for_a_wrapped_stream_keeps_its_place_there) {
    application app = application_start(0);
    gpurt_stream *stream = adopt_stream(f, wrap_stream(f, app.stream)), *far = new_stream(f, 1);
    gpurt_handle there = word_on(f, far, 0), count = word_on(f, far, 0);
    assert_ok(gpurt_client_sync(f->client));
    DRIVER_FUNCTION(cuda_double_hold)(app.stream);
    CU(cuMemsetD32Async, (CUdeviceptr)address_of(new_buffer(f, f->work, 4)), 7, 1, app.stream);
    assert_ok(gpurt_fill(stream, there, &(int32_t){1}, sizeof(int32_t)));
    assert_held(there);
    DRIVER_FUNCTION(cuda_double_release)(app.stream);

    gate *gate = settle_and_gate(f, far);
    assert_ok(gpurt_copy(far, count, there));
    assert_ok(gpurt_fill(stream, there, &(int32_t){2}, sizeof(int32_t)));
    assert_int_equal(DRIVER_FUNCTION(cuStreamQuery)(app.stream), CUDA_ERROR_NOT_READY);
    gate_open(gate);
    assert_reads(f->reader, there, 2);
    application_end(&app);
}

/* As a framework's operator does, which is given the current stream at each call. */
DEVICE_TEST(one_stream_may_be_wrapped_anew_for_each_of_any_number_of_launches) {
    enum { LAUNCHES = 2200 }; /* More than a client has queues. */
    application app = application_start(0);
    gpurt_handle count = buffer_of(f, 0);
    for (int i = 0; i < LAUNCHES; i++) {
        gpurt_stream *stream = wrap_stream(f, app.stream);
        assert_ok(increment(f, stream, count));
        gpurt_stream_destroy(stream);
    }
    assert_reads(f->reader, count, LAUNCHES);
    application_end(&app);
}

DEVICE_TEST(wrapping_mapped_bytes_on_a_wrapped_stream_does_not_taint_them) {
    gpurt_stream *stream = adopt_stream(f, wrap_stream(f, NULL));
    gpurt_handle pinned = new_pinned(f, sizeof(int32_t)), alias = {0};
    void *bytes = NULL;
    assert_ok(write_values(f->work, pinned, 5));
    assert_ok(gpurt_map(pinned, GPURT_IN, &bytes));
    gpurt_status wrapping = wrap_counted(stream, bytes, pinned.size, NULL, &alias);
    assert_ok(gpurt_unmap(pinned, NULL));
    assert_reads(f->reader, pinned, 5);
    assert_ok(wrapping);
    assert_reads(stream, adopt_buffer(f, alias), 5);
}

DEVICE_TEST(a_wrapped_stream_and_its_owners_may_be_destroyed_with_work_still_queued) {
    application app = application_start(0);
    gpurt_handle data = buffer_of(f, 0);
    gpurt_stream *stream = wrap_stream(f, app.stream);
    gate *gate = settle_and_gate(f, stream);
    assert_ok(set(f, stream, data, 5));
    gpurt_stream_destroy(stream);
    application_end(&app);
    assert_ok(increment(f, f->work, data));
    assert_held(data);
    gate_open(gate);
    assert_reads(f->reader, data, 6);
}

DEVICE_TEST(wrapped_memory_comes_after_the_applications_work_on_the_wrapping_stream) {
    application app = application_start(0);
    gpurt_stream *stream = wrap_stream(f, app.stream);
    gpurt_handle data = {0}, seen = buffer_of(f, 0);
    CUdeviceptr memory = 0;
    CU(cuMemAlloc, &memory, sizeof(int32_t));
    assert_ok(add(f, f->reader, seen, seen, 0));
    DRIVER_FUNCTION(cuda_double_hold)(app.stream);
    CU(cuMemsetD32Async, memory, 7, 1, app.stream);
    assert_ok(wrap_counted(stream, (void *)memory, sizeof(int32_t), NULL, &data));
    assert_ok(add(f, f->reader, data, seen, 1));
    assert_held(seen);
    DRIVER_FUNCTION(cuda_double_release)(app.stream);
    assert_reads(f->reader, seen, 8);
    assert_ok(gpurt_free(data));
    gpurt_stream_destroy(stream);
    CU(cuMemFree, memory);
    application_end(&app);
}

DEVICE_TEST(work_on_a_wrapped_stream_is_refused_while_its_owner_captures_it) {
    application app = application_start(0);
    gpurt_stream *stream = wrap_stream(f, app.stream);
    gpurt_handle data = buffer_of(f, 0);
    gpurt_graph *graph = capture_increment(f, data);
    CU(cuStreamBeginCapture, app.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    assert_refused(f, set(f, stream, data, 1), GPURT_ERROR_INVALID_STATE, "captur", data);
    assert_ok(write_values(f->work, data, 1));
    assert_error(gpurt_graph_launch(stream, graph), GPURT_ERROR_INVALID_STATE, "captur");
    assert_fails(f->reader, data, "captur");
    end_own_capture(&app);

    assert_ok(set(f, stream, data, 2));
    assert_ok(gpurt_graph_launch(stream, graph));
    assert_reads(f->reader, data, 3);
    gpurt_graph_destroy(graph);
    gpurt_stream_destroy(stream);
    application_end(&app);
}

DEVICE_TEST(another_gpus_stream_and_the_per_thread_stream_are_refused) {
    application app = application_start(1);
    gpurt_stream *stream = f->work;
    assert_error(gpurt_stream_wrap(f->client, 0, app.stream, &stream), GPURT_ERROR_INVALID_ARGUMENT,
                 "cuda:0");
    assert_null(stream);
    assert_error(gpurt_stream_wrap(f->client, 0, CU_STREAM_PER_THREAD, &stream),
                 GPURT_ERROR_INVALID_ARGUMENT, "per-thread");
    application_end(&app);
}
