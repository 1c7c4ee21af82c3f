/* Streams are ordered by the bytes they touch. In each case a gate holds the earlier work back,
 * so later work that did not wait for it would certainly run first. */
#include "conformance/steps.h"

enum { COUNT = 4096 };

static gpurt_handle zeros(fixture *f) {
    return buffer_filled(f, COUNT, 0);
}

/* For work that may either wait or go ahead: lets it show which. */
static void give_time_to_finish(gpurt_handle handle) {
    gpurt_status status = wait_one(handle, AMPLE_MS);
    assert_true(status == GPURT_OK || status == GPURT_NOT_READY);
}

SCENARIO(t05_a_host_write_lands_after_an_earlier_kernel) {
    gpurt_handle data = buffer_of(f, 0, 0);
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(set(f, f->work, data, 1));
    gate_open_soon(gate); /* A write is allowed to block. */
    assert_ok(write_values(f->reader, data, 2, 3));
    assert_ok(gpurt_stream_sync(f->reader));
    assert_ok(gpurt_stream_sync(f->work));
    assert_reads(f->reader, data, 2, 3);
}

SCENARIO(s04_the_diamond_needs_no_waits) {
    gpurt_stream *top = f->work, *left = new_stream(f, 0), *right = new_stream(f, 0);
    gpurt_handle a = zeros(f), b = zeros(f), c = zeros(f), d = zeros(f);
    gate *before_a = settle_and_gate(f, top), *before_b = gate_close(f, left);
    assert_ok(increment(f, top, a));
    assert_ok(add(f, left, a, b, 1));
    assert_ok(add(f, right, a, c, 1));
    assert_ok(sum(f, top, b, c, d));

    assert_held(c);
    gate_open(before_a);
    assert_held(d);
    gate_open(before_b);
    assert_reads_all(f->reader, d, 4);
    assert_reads_all(f->reader, a, 1);
    assert_reads_all(f->reader, b, 2);
    assert_reads_all(f->reader, c, 2);
}

SCENARIO(s04_a_allocates_b_writes_a_reads) {
    gpurt_stream *a = f->work, *b = f->reader;
    gpurt_handle data = zeros(f), seen = zeros(f);
    gate *gate = settle_and_gate(f, b);
    assert_ok(set(f, b, data, 5));
    assert_ok(add(f, a, data, seen, 0));
    assert_held(seen);
    gate_open(gate);
    assert_reads_all(a, seen, 5);
}

SCENARIO(s04_a_host_read_waits_for_a_writer_on_another_stream) {
    gpurt_handle data = zeros(f);
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(set(f, f->work, data, 5));
    gate_open_soon(gate);
    assert_reads_all(f->reader, data, 5);
}

SCENARIO(s04_b_reads_a_overwrites) {
    gpurt_stream *a = f->work, *b = f->reader;
    gpurt_handle data = buffer_filled(f, COUNT, 1), seen = zeros(f);
    gate *gate = settle_and_gate(f, b);
    assert_ok(add(f, b, data, seen, 0));
    assert_ok(set(f, a, data, 2));
    assert_held(data);
    gate_open(gate);
    assert_reads_all(a, seen, 1);
    assert_reads_all(b, data, 2);
}

SCENARIO(s04_b_reads_a_rewrites_b_reads_again) {
    gpurt_stream *a = f->work, *b = f->reader;
    gpurt_handle data = zeros(f), first = zeros(f), second = zeros(f);
    gate *before_write = settle_and_gate(f, a);
    assert_ok(set(f, a, data, 1));
    assert_ok(add(f, b, data, first, 0));
    gate *before_rewrite = gate_close(f, a);
    assert_ok(set(f, a, data, 2));
    assert_ok(add(f, b, data, second, 0));

    gate_open(before_write);
    assert_held(second);
    gate_open(before_rewrite);
    assert_reads_all(b, first, 1);
    assert_reads_all(b, second, 2);
}

SCENARIO(s04_an_overwrite_waits_for_every_reader) {
    gpurt_stream *early = new_stream(f, 0);
    gpurt_handle data = buffer_filled(f, COUNT, 1), seen_early = zeros(f), seen_late = zeros(f);
    gate *gate = settle_and_gate(f, early);
    assert_ok(add(f, early, data, seen_early, 0));
    assert_ok(add(f, f->reader, data, seen_late, 0));
    assert_ok(gpurt_fill(f->work, data, &(int32_t){2}, sizeof(int32_t)));
    assert_held(data);
    gate_open(gate);
    assert_reads_all(f->work, seen_early, 1);
    assert_reads_all(f->work, seen_late, 1);
}

SCENARIO(s04_writes_that_share_one_word_keep_their_order) {
    gpurt_handle data = buffer_of(f, 0, 0, 0);
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(set(f, f->work, words(data, 0, 2), 1));
    assert_ok(set(f, f->reader, words(data, 1, 2), 2));
    assert_held(words(data, 2, 1));
    gate_open(gate);
    assert_reads(f->reader, data, 1, 2, 2);
}

SCENARIO(s15_disjoint_slices_add_no_wait) {
    gpurt_handle data = zeros(f), low = words(data, 0, 1001),
                 high = words(data, 1001, COUNT - 1001);
    gate *gate = settle_and_gate(f, f->work);
    uint64_t waits = stats_of(f).stream_waits;
    for (int round = 0; round < 10; round++) {
        assert_ok(increment(f, f->work, low));
        assert_ok(increment(f, f->reader, high));
    }
    assert_int_equal(stats_of(f).stream_waits, waits);
    if (!f->one_queue) assert_ok(wait_one(high, GPURT_FOREVER));
    gate_open(gate);
    assert_reads_all(f->reader, data, 10);
}

SCENARIO(s15_readers_add_no_wait_for_each_other) {
    gpurt_handle shared = buffer_filled(f, COUNT, 1), mine = zeros(f), yours = zeros(f);
    gate *gate = settle_and_gate(f, f->work);
    uint64_t waits = stats_of(f).stream_waits;
    assert_ok(add(f, f->work, shared, mine, 1));
    assert_ok(add(f, f->reader, shared, yours, 2));
    assert_int_equal(stats_of(f).stream_waits, waits);
    gate_open(gate);
    assert_reads_all(f->reader, mine, 2);
    assert_reads_all(f->reader, yours, 3);
}

SCENARIO(s15_a_repeated_read_of_one_result_adds_one_wait) {
    gpurt_handle result = zeros(f), total = zeros(f);
    gate *gate = settle_and_gate(f, f->work);
    uint64_t waits = stats_of(f).stream_waits;
    assert_ok(set(f, f->work, result, 3));
    for (int round = 0; round < 10; round++) assert_ok(sum(f, f->reader, total, result, total));
    assert_int_equal(stats_of(f).stream_waits - waits, f->one_queue ? 0 : 1);
    gate_open(gate);
    assert_reads_all(f->reader, total, 30);
}

/* Frees the buffer and allocates its memory again, on `f->work`. */
static gpurt_handle recycle(fixture *f, gpurt_handle buffer,
                            gpurt_handle (*allocate)(fixture *, size_t)) {
    void *before = NULL, *after = NULL;
    assert_ok(gpurt_address(buffer, &before));
    assert_ok(gpurt_free(buffer));
    gpurt_handle next = allocate(f, buffer.size);
    assert_ok(gpurt_address(next, &after));
    assert_ptr_equal(after, before);
    return next;
}

static gpurt_handle new_on_work(fixture *f, size_t size) {
    return new_buffer(f, f->work, size);
}

SCENARIO(s16_recycled_memory_waits_for_its_last_reader) {
    gpurt_handle result = zeros(f), data = buffer_filled(f, COUNT, 1);
    gate *gate = settle_and_gate(f, f->reader);
    assert_ok(add(f, f->reader, data, result, 10));
    gpurt_handle next = recycle(f, data, new_on_work);
    assert_ok(set(f, f->work, next, 7));
    give_time_to_finish(next);
    gate_open(gate);
    assert_reads_all(f->reader, result, 11);
    assert_reads_all(f->reader, next, 7);
}

SCENARIO(s16_recycled_memory_waits_for_its_last_writer) {
    gpurt_handle data = zeros(f);
    gate *gate = settle_and_gate(f, f->reader);
    assert_ok(set(f, f->reader, data, 1));
    gpurt_handle next = recycle(f, data, new_on_work);
    assert_ok(set(f, f->work, next, 7));
    give_time_to_finish(next);
    gate_open(gate);
    assert_ok(gpurt_client_sync(f->client));
    assert_reads_all(f->reader, next, 7);
}

SCENARIO(s16_a_map_of_recycled_memory_waits_for_its_last_reader) {
    gpurt_handle result = buffer_of(f, 0), data = new_pinned(f, sizeof(int32_t));
    assert_ok(write_values(f->work, data, 1));
    gate *gate = settle_and_gate(f, f->reader);
    assert_ok(gpurt_copy(f->reader, result, data));
    gpurt_handle next = recycle(f, data, new_pinned);
    gate_open_soon(gate);
    void *bytes = NULL;
    assert_ok(gpurt_map(next, GPURT_OUT, &bytes));
    *(int32_t *)bytes = 7;
    assert_ok(gpurt_unmap(next, NULL));
    assert_reads(f->reader, result, 1);
}

SCENARIO(wait_gives_the_final_answer_or_not_ready) {
    gpurt_handle done = buffer_of(f, 1), pending = buffer_of(f, 2);
    gpurt_handle tainted = spoiled(f, buffer_of(f, 3));
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(add(f, f->work, done, pending, 1));
    assert_ok(wait_one(done, 0)); /* It has a reader to come, but no writer. */
    assert_status(wait_one(pending, 0), GPURT_NOT_READY);
    assert_status(gpurt_wait(LIST_OF(gpurt_handle, done, pending), 1), GPURT_NOT_READY);
    gate_open_soon(gate);
    assert_ok(gpurt_wait(LIST_OF(gpurt_handle, done, pending), GPURT_FOREVER));
    assert_ok(wait_one(pending, 0));
    assert_error(gpurt_wait(LIST_OF(gpurt_handle, done, tainted), GPURT_FOREVER), GPURT_TAINTED,
                 REFUSAL);
}

SCENARIO(a_stream_is_not_ready_until_its_work_is_done) {
    gpurt_handle data = buffer_of(f, 1);
    assert_ok(gpurt_stream_query(f->reader));
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(increment(f, f->work, data));
    assert_ok(gpurt_stream_flush(f->work));
    assert_status(gpurt_stream_query(f->work), GPURT_NOT_READY);
    gate_open_soon(gate);
    assert_ok(gpurt_stream_sync(f->work));
    assert_ok(gpurt_stream_query(f->work));
    assert_ok(wait_one(data, 0));
}

SCENARIO(a_long_relay_between_more_streams_than_queues_keeps_its_order) {
    gpurt_stream *streams[12];
    for (size_t i = 0; i < COUNT_OF(streams); i++) streams[i] = new_stream(f, 0);
    gpurt_handle buffers[] = {buffer_of(f, 0), buffer_of(f, 0), buffer_of(f, 0)};
    for (size_t step = 0; step < 300; step++)
        assert_ok(add(f, streams[step * step % 11], buffers[step % 3], buffers[(step + 1) % 3], 1));
    assert_reads(streams[11], buffers[0], 300);
}
