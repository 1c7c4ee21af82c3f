#include "conformance/steps.h"

#include <stdio.h>
#include <string.h>

static uint32_t length(gpurt_handle handle) {
    return (uint32_t)(handle.size / sizeof(int32_t));
}

gpurt_status set(fixture *f, gpurt_stream *stream, gpurt_handle out, int32_t value) {
    return launch(stream, suite_kernel(f, "set"), length(out), gpurt_out(out), gpurt_i32(value),
                  gpurt_u32(length(out)));
}

gpurt_status add(fixture *f, gpurt_stream *stream, gpurt_handle in, gpurt_handle out,
                 int32_t amount) {
    return launch(stream, suite_kernel(f, "add"), length(out), gpurt_in(in), gpurt_out(out),
                  gpurt_i32(amount), gpurt_u32(length(out)));
}

gpurt_status increment(fixture *f, gpurt_stream *stream, gpurt_handle data) {
    return launch(stream, suite_kernel(f, "increment"), length(data), gpurt_inout(data),
                  gpurt_u32(length(data)));
}

gpurt_status sum(fixture *f, gpurt_stream *stream, gpurt_handle left, gpurt_handle right,
                 gpurt_handle out) {
    return launch(stream, suite_kernel(f, "sum"), length(out), gpurt_in(left), gpurt_in(right),
                  gpurt_out(out), gpurt_u32(length(out)));
}

gate *settle_and_gate(fixture *f, gpurt_stream *stream) {
    static const char *const names[] = {"set", "add", "increment", "sum"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_ok(gpurt_kernel_compile(suite_kernel(f, names[i]), 0));
    assert_ok(gpurt_client_sync(f->client));
    return gate_close(f, stream);
}

gpurt_handle words(gpurt_handle handle, size_t first, size_t count) {
    return gpurt_slice(handle, first * sizeof(int32_t), count * sizeof(int32_t));
}

gpurt_handle spoiled(fixture *f, gpurt_handle buffer) {
    refuse(f, f->work, gpurt_out(buffer));
    return buffer;
}

gpurt_handle freed_buffer(fixture *f, size_t size) {
    gpurt_handle buffer = new_buffer(f, f->work, size);
    assert_ok(gpurt_free(buffer));
    return buffer;
}

void assert_devices(const char *list, gpurt_backend backend, uint32_t count) {
    gpurt_client_desc desc = {.struct_size = sizeof desc, .devices = list};
    gpurt_client *client = NULL;
    assert_ok(gpurt_client_create(list == NULL ? NULL : &desc, &client));
    assert_int_equal(gpurt_device_count(client), count);
    gpurt_device_info info = {.struct_size = sizeof info};
    assert_ok(gpurt_device_get_info(client, 0, &info));
    assert_int_equal(info.backend, backend);
    gpurt_client_destroy(client);
}

void assert_unavailable(const char *list, const char *advice) {
    gpurt_client_desc desc = {.struct_size = sizeof desc, .devices = list};
    gpurt_client *client = NULL;
    assert_error(gpurt_client_create(&desc, &client), GPURT_ERROR_UNAVAILABLE, advice);
    assert_null(client);
}

size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (const char *at = strstr(text, part); at != NULL; at = strstr(at + 1, part)) count++;
    return count;
}

const char *saved_message(fixture *f) {
    return formatted(f, "%s", gpurt_error_message());
}

const char *formatted(fixture *f, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    char *text = scratch(f, size);
    vsnprintf(text, size, format, again);
    va_end(again);
    va_end(args);
    return text;
}

gpurt_status launch_callback(gpurt_stream *stream, void (*run)(void *, gpurt_external_call *),
                             void *user, const gpurt_arg *buffers, size_t count) {
    gpurt_external_desc desc = {sizeof desc, "outside", run, NULL, user};
    return gpurt_launch_external(stream, &desc, buffers, count);
}
