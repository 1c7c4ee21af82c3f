/* Fails each allocation of a traced client in turn. */
#include "harness/internal.h"
#include "support/scarce_heap.h"
#include "trace/reader.h"

/* Whatever fails, the bytes that are read are right. */
static void work_and_fail(void) {
    gpurt_client *client;
    gpurt_client_desc desc = {.struct_size = sizeof desc, .devices = backend_devices()};
    if (gpurt_client_create(&desc, &client) != GPURT_OK) return;
    gpurt_stream *stream = gpurt_default_stream(client, 0), *other = stream;
    if (gpurt_stream_create(client, NULL, &other) != GPURT_OK) other = stream;
    gpurt_handle from, to;
    gpurt_alloc(stream, sizeof(int32_t), &from);
    gpurt_alloc(stream, sizeof(int32_t), &to);
    gpurt_set_label(from, "a \"label\"");
    int32_t value = 7, seen = 0;
    gpurt_write(stream, from, &value, sizeof value);
    gpurt_copy(other, to, from);
    if (gpurt_read(stream, to, &seen, sizeof seen) == GPURT_OK) assert_int_equal(seen, value);
    gpurt_taint(stream, from, "spilt");
    gpurt_copy(other, to, from);
    assert_int_not_equal(gpurt_read(stream, to, &seen, sizeof seen), GPURT_OK);
    assert_int_not_equal(gpurt_wait(&to, 1, GPURT_FOREVER), GPURT_OK);
    gpurt_stream_destroy(other);
    gpurt_client_destroy(client);
}

TEST(a_trace_stays_valid_whichever_allocation_fails) {
    trace_to("trace.json");
    work_and_fail();
    uint64_t rounds = 0;
    for (int for_good = 0; for_good < 2; for_good++) {
        for (uint64_t nth = 1, left = 0; left == 0; nth++, rounds++) {
            heap_stays_empty = for_good;
            heap_countdown = nth;
            work_and_fail();
            heap_stays_empty = false;
            left = atomic_exchange(&heap_countdown, 0);
            backend_assert_clean();
        }
    }
    trace_load(trace_path("trace.json"));
    assert_in_range(slice_count("skipped: copy"), 3, rounds - 1);
}
