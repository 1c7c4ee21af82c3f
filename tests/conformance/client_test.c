/* Clients, their devices and streams, messages, and the end of each object's life. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "conformance/steps.h"

TEST(every_status_has_its_own_name_and_the_library_a_version) {
    assert_contains(gpurt_status_name(GPURT_OK), "OK");
    assert_contains(gpurt_status_name(GPURT_ERROR_DEVICE_LOST), "DEVICE_LOST");
    for (gpurt_status status = GPURT_OK; status <= GPURT_ERROR_INTERNAL + 1; status++)
        for (gpurt_status earlier = GPURT_OK; earlier < status; earlier++)
            assert_string_not_equal(gpurt_status_name(status), gpurt_status_name(earlier));
    assert_non_null(gpurt_status_name((gpurt_status)-1));
    assert_string_equal(gpurt_version(), PROJECT_VERSION);
}

DEVICE_TEST(the_message_outlasts_ok_not_ready_free_and_destroy) {
    gpurt_handle data = buffer_of(f, 1), doomed = buffer_of(f, 2);
    fixture *other = fixture_open(NULL);
    gate *gate = settle_and_gate(f, f->work);
    refuse(f, f->reader, gpurt_out(doomed));
    const char *message = gpurt_error_message(), *before = saved_message(f);

    assert_ok(increment(f, f->work, data));
    assert_status(gpurt_stream_query(f->work), GPURT_NOT_READY);
    assert_status(wait_one(data, 0), GPURT_NOT_READY);
    assert_ok(gpurt_free(doomed));
    assert_status(gpurt_free(doomed), GPURT_ERROR_INVALID_HANDLE);
    gate_open(gate);
    fixture_close(other);
    assert_reads(f->reader, data, 2);
    assert_string_equal(message, before);
    assert_string_equal(gpurt_error_message(), before);
}

DEVICE_TEST(the_message_may_be_passed_back_as_a_reason) {
    gpurt_handle data = buffer_of(f, 1);
    spoiled(f, buffer_of(f, 2));
    assert_ok(gpurt_taint(f->work, data, gpurt_error_message()));
    assert_fails(f->reader, data, REFUSAL);
}

static void *fail_on_this_thread(void *behaved) {
    const char *first = gpurt_error_message();
    bool began_clear = first != NULL && strstr(first, REFUSAL) == NULL;
    *(bool *)behaved = began_clear && gpurt_stream_sync(NULL) != GPURT_OK &&
                       strstr(gpurt_error_message(), "stream") != NULL;
    return NULL;
}

DEVICE_TEST(each_thread_has_its_own_message) {
    spoiled(f, buffer_of(f, 1));
    pthread_t thread;
    bool behaved = false;
    assert_int_equal(pthread_create(&thread, NULL, fail_on_this_thread, &behaved), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(behaved);
    assert_contains(gpurt_error_message(), REFUSAL);
}

DEVICE_TEST(each_device_describes_itself_and_has_a_default_stream) {
    uint32_t count = gpurt_device_count(f->client);
    bool on_host = backend_under_test() == ON_HOST;
    assert_in_range(count, backend_under_test() == ON_GPU ? 1 : 2, 64);
    for (uint32_t device = 0; device < count; device++) {
        gpurt_device_info info = device_info_of(f, device);
        assert_int_equal(info.backend, on_host ? GPURT_BACKEND_HOST : GPURT_BACKEND_CUDA);
        if (!on_host) assert_int_equal(info.ordinal, device);
        assert_true(strlen(info.name) > 0 && info.total_memory > 0 && info.multiprocessors > 0);
        assert_true(info.max_shared_bytes >= 48 << 10 && info.arch >= 50);
        assert_int_equal(info.max_block_threads, 1024);

        gpurt_stream *stream = gpurt_default_stream(f->client, device);
        gpurt_stream_destroy(stream); /* It is the client's, so this does nothing. */
        assert_ptr_equal(gpurt_default_stream(f->client, device), stream);
        gpurt_handle data = new_buffer(f, stream, 4);
        assert_ok(set(f, stream, data, 3));
        assert_ok(increment(f, new_stream(f, device), data));
        assert_reads(stream, data, 4);
    }
}

DEVICE_TEST(each_gpu_has_a_uuid_of_its_own_and_a_host_device_has_none) {
    static const uint8_t none[16];
    gpurt_device_info first = device_info_of(f, 0);
    if (backend_under_test() == ON_HOST) {
        assert_memory_equal(first.uuid, none, sizeof none);
        return;
    }
    assert_memory_not_equal(first.uuid, none, sizeof none);
    for (uint32_t device = 1; device < gpurt_device_count(f->client); device++) {
        gpurt_device_info other = device_info_of(f, device);
        assert_memory_not_equal(other.uuid, first.uuid, sizeof none);
    }
}

static size_t free_memory_of(fixture *f, uint32_t device) {
    size_t bytes = 0;
    assert_ok(gpurt_device_get_free_memory(f->client, device, &bytes));
    return bytes;
}

DEVICE_TEST(free_memory_is_what_can_still_be_allocated) {
    enum { LIMIT = 1 << 20 };
    size_t bytes = 0;
    assert_in_range(free_memory_of(f, 0), 1, device_info_of(f, 0).total_memory);
    assert_error(gpurt_device_get_free_memory(f->client, UINT32_MAX, &bytes),
                 GPURT_ERROR_INVALID_ARGUMENT, "no device");
    assert_error(gpurt_device_get_free_memory(f->client, 0, NULL), GPURT_ERROR_INVALID_ARGUMENT,
                 "NULL");

    fixture_reopen(f, &(gpurt_client_desc){.memory_limit = LIMIT});
    new_pinned(f, LIMIT);
    assert_int_equal(free_memory_of(f, 0), LIMIT);
    gpurt_handle quarter = new_buffer(f, f->work, LIMIT / 4);
    assert_int_equal(free_memory_of(f, 0), LIMIT - LIMIT / 4);
    new_buffer(f, f->work, free_memory_of(f, 0));
    assert_int_equal(free_memory_of(f, 0), 0);
    assert_ok(gpurt_free(quarter));
    assert_int_equal(free_memory_of(f, 0), LIMIT / 4);
}

DEVICE_TEST(a_device_that_the_client_lacks_is_refused) {
    uint32_t count = gpurt_device_count(f->client);
    gpurt_device_info info = {.struct_size = sizeof info};
    gpurt_stream_desc desc = {.struct_size = sizeof desc, .device = count};
    gpurt_stream *stream = f->work;
    assert_null(gpurt_default_stream(f->client, count));
    assert_error(gpurt_device_get_info(f->client, count, &info), GPURT_ERROR_INVALID_ARGUMENT,
                 "device");
    assert_error(gpurt_kernel_compile(suite_kernel(f, "set"), UINT32_MAX),
                 GPURT_ERROR_INVALID_ARGUMENT, "device");
    assert_error(gpurt_stream_create(f->client, &desc, &stream), GPURT_ERROR_INVALID_ARGUMENT,
                 "device");
    assert_null(stream);
}

DEVICE_TEST(a_device_list_gives_its_devices_in_order) {
    fixture_reopen(f, &(gpurt_client_desc){.devices = "host,host,host"});
    assert_int_equal(gpurt_device_count(f->client), 3);
    if (backend_under_test() == ON_HOST) return;

    fixture_reopen(f, &(gpurt_client_desc){.devices = "cuda"});
    uint32_t last = gpurt_device_count(f->client) - 1;
    static char list[32];
    snprintf(list, sizeof list, "host,cuda:%u", last);
    fixture_reopen(f, &(gpurt_client_desc){.devices = list});
    assert_int_equal(gpurt_device_count(f->client), 2);
    assert_int_equal(device_info_of(f, 0).backend, GPURT_BACKEND_HOST);
    assert_int_equal(device_info_of(f, 1).backend, GPURT_BACKEND_CUDA);
    assert_int_equal(device_info_of(f, 1).ordinal, last);

    gpurt_stream *gpu = new_stream(f, 1);
    gpurt_handle on_host = buffer_of(f, 1, 2), on_gpu = new_buffer(f, gpu, on_host.size);
    assert_ok(gpurt_copy(gpu, on_gpu, on_host));
    assert_ok(increment(f, gpu, on_gpu));
    assert_ok(gpurt_copy(f->work, on_host, on_gpu));
    assert_reads(f->reader, on_host, 2, 3);
}

TEST(a_malformed_device_list_is_refused_with_the_forms_that_work) {
    static const char *const lists[] = {
        "gpu",   "host,",   ",host",   "host,,host", "hostile",
        "cuda:", "cuda:-1", "cuda:0x", "%s%n",       "cuda:99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        gpurt_client_desc desc = {.struct_size = sizeof desc, .devices = lists[i]};
        gpurt_client *client = (gpurt_client *)&desc;
        print_message("%s\n", lists[i]);
        assert_error(gpurt_client_create(&desc, &client), GPURT_ERROR_INVALID_ARGUMENT, "cuda:N");
        assert_null(client);
    }
}

DEVICE_TEST(stats_count_launches_skips_and_failures) {
    gpurt_handle good = buffer_of(f, 1), bad = buffer_of(f, 2);
    for (int i = 0; i < 3; i++) assert_ok(increment(f, f->work, good));
    refuse(f, f->work, gpurt_out(bad));
    for (int i = 0; i < 2; i++) assert_skipped(increment(f, f->work, bad));
    gpurt_stats stats = stats_of(f);
    assert_int_equal(stats.launches, 3);
    assert_int_equal(stats.skipped, 2);
    assert_int_equal(stats.failed, 1);
    assert_int_equal(stats.compiles + stats.cache_hits, 2);
}

DEVICE_TEST(a_stream_and_a_kernel_may_be_destroyed_under_their_queued_work) {
    gpurt_handle data = buffer_of(f, 0);
    gpurt_stream *stream = NULL;
    gpurt_kernel *kernel = NULL;
    gpurt_kernel_desc desc = {.struct_size = sizeof desc,
                              .source = file_text(f, TEST_FOLDER "/thirty.cu"),
                              .name = "put_10"};
    assert_ok(gpurt_stream_create(f->client, NULL, &stream));
    assert_ok(gpurt_kernel_create(f->client, &desc, &kernel));
    assert_ok(gpurt_kernel_compile(kernel, 0));
    gate *gate = settle_and_gate(f, stream);
    assert_ok(launch(stream, kernel, 1, gpurt_out(data)));
    gate_open_soon(gate);
    gpurt_kernel_destroy(kernel);
    gpurt_stream_destroy(stream);
    assert_reads(f->reader, data, 10);
}

/* A client outside any fixture, with work queued and a failure alive. */
typedef struct busy_client {
    gpurt_client *client;
    gpurt_stream *stream;
    gpurt_kernel *kernel;
    gpurt_handle data, tainted;
} busy_client;

static busy_client make_busy_client(fixture *f) {
    busy_client busy = {0};
    gpurt_kernel_desc desc = {.struct_size = sizeof desc,
                              .source = file_text(f, TEST_FOLDER "/thirty.cu"),
                              .name = "put_10"};
    assert_ok(gpurt_client_create(&f->desc, &busy.client));
    assert_ok(gpurt_stream_create(busy.client, NULL, &busy.stream));
    assert_ok(gpurt_kernel_create(busy.client, &desc, &busy.kernel));
    assert_ok(gpurt_alloc(busy.stream, 4, &busy.data));
    assert_ok(gpurt_alloc_pinned(busy.stream, 4, &busy.tainted));
    assert_ok(gpurt_taint(busy.stream, busy.tainted, "left behind"));
    for (int i = 0; i < 20; i++)
        assert_ok(launch(busy.stream, busy.kernel, 1, gpurt_out(busy.data)));
    return busy;
}

DEVICE_TEST(a_client_a_stream_and_a_kernel_may_be_destroyed_in_any_order) {
    static const char *const orders[] = {"csk", "cks", "sck", "skc", "kcs", "ksc"};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        busy_client busy = make_busy_client(f);
        for (const char *next = orders[i]; *next != '\0'; next++) {
            if (*next == 'c') gpurt_client_destroy(busy.client);
            if (*next == 's') gpurt_stream_destroy(busy.stream);
            if (*next == 'k') gpurt_kernel_destroy(busy.kernel);
        }
        assert_status(check_one(busy.data), GPURT_ERROR_INVALID_HANDLE);
        assert_status(gpurt_free(busy.tainted), GPURT_ERROR_INVALID_HANDLE);
    }
}

DEVICE_TEST(what_outlives_its_client_is_good_only_for_destroy) {
    busy_client busy = make_busy_client(f);
    gpurt_client_destroy(busy.client);
    gpurt_handle out = buffer_of(f, 1), unborn;
    assert_error(gpurt_stream_sync(busy.stream), GPURT_ERROR_INVALID_STATE, "destroyed");
    assert_error(gpurt_stream_query(busy.stream), GPURT_ERROR_INVALID_STATE, "destroyed");
    assert_error(gpurt_alloc(busy.stream, 4, &unborn), GPURT_ERROR_INVALID_STATE, "destroyed");
    assert_error(gpurt_kernel_compile(busy.kernel, 0), GPURT_ERROR_INVALID_STATE, "destroyed");
    assert_int_not_equal(launch(busy.stream, busy.kernel, 1, gpurt_out(busy.data)), GPURT_OK);
    assert_int_not_equal(launch(f->work, busy.kernel, 1, gpurt_out(out)), GPURT_OK);
    assert_status(check_one(out), GPURT_TAINTED);
    gpurt_stream_destroy(busy.stream);
    gpurt_kernel_destroy(busy.kernel);
}

DEVICE_TEST(work_sent_to_the_wrong_client_still_taints_its_output) {
    fixture *other = fixture_open(NULL);
    gpurt_handle by_kernel = buffer_of(f, 1), by_stream = buffer_of(f, 2);
    assert_int_not_equal(set(other, f->work, by_kernel, 7), GPURT_OK);
    assert_int_not_equal(set(f, other->work, by_stream, 7), GPURT_OK);
    assert_fails(f->reader, by_kernel, "client");
    assert_fails(f->reader, by_stream, "client");
    fixture_close(other);
}
