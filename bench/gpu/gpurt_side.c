#include <err.h>
#include <stdlib.h>

#include <gpurt.h>

#include "side.h"

static gpurt_client *client;
static gpurt_stream *stream;
static gpurt_kernel *kernel;
static gpurt_graph *graph;
static gpurt_handle sums, x, y, on_gpu, pinned;
static void *pageable; /* NULL if the host's buffer is `pinned`. */

static void must(gpurt_status status) {
    if (status == GPURT_OK) return;
    errx(client == NULL && status == GPURT_ERROR_UNAVAILABLE ? EXIT_NO_GPU : EXIT_FAILURE, "%s",
         gpurt_error_message());
}

static gpurt_handle buffer_of(uint32_t value) {
    gpurt_handle buffer;
    must(gpurt_alloc(stream, THREADS * sizeof value, &buffer));
    must(gpurt_fill(stream, buffer, &value, sizeof value));
    return buffer;
}

static void open_side(void) {
    gpurt_client_desc gpu = {.struct_size = sizeof gpu, .devices = "cuda:0", .checked = -1};
    must(gpurt_client_create(&gpu, &client));
    must(gpurt_stream_create(client, NULL, &stream));
    gpurt_kernel_desc source = {.struct_size = sizeof source,
                                .source = accumulate_ptx,
                                .name = "accumulate",
                                .language = GPURT_LANGUAGE_PTX};
    must(gpurt_kernel_create(client, &source, &kernel));
    sums = buffer_of(0);
    x = buffer_of(X);
    y = buffer_of(Y);
}

static void close_side(void) {
    gpurt_graph_destroy(graph);
    gpurt_kernel_destroy(kernel);
    gpurt_stream_destroy(stream);
    gpurt_client_destroy(client);
}

static void wait_for_all(void) {
    must(gpurt_stream_sync(stream));
}

static void launch(void) {
    gpurt_launch_desc shape = gpurt_launch_1d(THREADS, THREADS);
    gpurt_arg args[] = {gpurt_inout(sums), gpurt_in(x), gpurt_in(y), gpurt_u32(A)};
    must(gpurt_launch(stream, kernel, &shape, args, 4));
}

static void record(unsigned launches) {
    gpurt_graph_destroy(graph);
    must(gpurt_capture_begin(stream));
    for (unsigned i = 0; i < launches; i++) launch();
    must(gpurt_capture_end(stream, &graph));
}

static void replay(void) {
    must(gpurt_graph_launch(stream, graph));
}

static void take_sums(uint32_t out[THREADS]) {
    must(gpurt_read(stream, sums, out, sums.size));
    must(gpurt_fill(stream, sums, &(uint32_t){0}, sizeof(uint32_t)));
}

static void create_buffers(size_t size, bool pin) {
    must(gpurt_alloc(stream, size, &on_gpu));
    pageable = NULL;
    if (pin) {
        must(gpurt_alloc_pinned(stream, size, &pinned));
        return;
    }
    pageable = malloc(size);
    if (pageable == NULL) err(EXIT_FAILURE, "allocating %zu bytes", size);
}

static void destroy_buffers(void) {
    if (pageable == NULL) must(gpurt_free(pinned));
    free(pageable);
    must(gpurt_free(on_gpu));
    must(gpurt_client_trim(client));
}

static void reallocate(void) {
    must(gpurt_free(on_gpu));
    must(gpurt_alloc(stream, on_gpu.size, &on_gpu));
}

static void *map(void) {
    void *address = pageable;
    if (pageable == NULL) must(gpurt_map(pinned, GPURT_INOUT, &address));
    return address;
}

static void unmap(void) {
    if (pageable == NULL) must(gpurt_unmap(pinned, NULL));
}

static void upload(void) {
    must(pageable != NULL ? gpurt_write(stream, on_gpu, pageable, on_gpu.size)
                          : gpurt_copy(stream, on_gpu, pinned));
    wait_for_all();
}

static void download(void) {
    if (pageable != NULL) {
        must(gpurt_read(stream, on_gpu, pageable, on_gpu.size));
        return;
    }
    must(gpurt_copy(stream, pinned, on_gpu));
    wait_for_all();
}

const side gpurt_side = {
    .name = "gpurt",
    .open = open_side,
    .close = close_side,
    .wait = wait_for_all,
    .launch = launch,
    .record = record,
    .replay = replay,
    .take_sums = take_sums,
    .create_buffers = create_buffers,
    .destroy_buffers = destroy_buffers,
    .reallocate = reallocate,
    .map = map,
    .unmap = unmap,
    .upload = upload,
    .download = download,
};
