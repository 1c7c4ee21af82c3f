/* Handles to someone else's memory. Another client plays its owner, on every backend. */
#include "concurrency/steps.h"

enum { WORD = sizeof(int32_t) };

/* Runs `body` on six words, 0 to 5, that `f` knows nothing of. */
static void with_foreign_memory(fixture *f, void (*body)(fixture *f, int32_t *memory)) {
    fixture *owner = fixture_open(NULL);
    int32_t *memory = address_of(buffer_of(owner, 0, 1, 2, 3, 4, 5));
    assert_ok(gpurt_client_sync(owner->client));
    body(f, memory);
    fixture_reopen(f, &f->desc);
    fixture_close(owner);
}

#define WRAP_TEST(name)                                 \
    static void name##_on(fixture *f, int32_t *memory); \
    DEVICE_TEST(name) {                                 \
        with_foreign_memory(f, name##_on);              \
    }                                                   \
    static void name##_on(fixture *f, int32_t *memory)

static gpurt_handle wrap_words(fixture *f, int32_t *memory, size_t first, size_t count) {
    return wrapped(f, memory + first, count * WORD);
}

DEVICE_TEST(a_wrap_is_the_owners_own_memory_and_none_of_the_clients) {
    fixture *owner = fixture_open(NULL);
    gpurt_handle theirs = buffer_of(owner, 1, 2, 3);
    assert_ok(gpurt_client_sync(owner->client));
    gpurt_handle ours = wrap_words(f, address_of(theirs), 1, 2);
    assert_ptr_equal(address_of(ours), address_of(theirs) + 1);
    assert_int_equal(stats_of(f).bytes_reserved, 0);
    assert_ok(increment(f, f->work, ours));
    assert_reads(f->reader, ours, 3, 4);
    assert_ok(gpurt_free(ours));
    assert_status(gpurt_free(ours), GPURT_ERROR_INVALID_HANDLE);
    assert_ok(gpurt_client_trim(f->client));
    assert_reads(owner->reader, theirs, 1, 3, 4);
    fixture_close(owner);
}

WRAP_TEST(overlapping_wraps_share_their_taint_to_the_byte) {
    gpurt_handle low = wrap_words(f, memory, 0, 4), high = wrap_words(f, memory, 2, 4);
    spoiled(f, low);
    assert_fails(f->reader, words(high, 0, 2), REFUSAL);
    assert_reads(f->reader, words(high, 2, 2), 4, 5);
    gpurt_handle extent = failure_of(high).extent, shared = words(high, 0, 2);
    assert_memory_equal(&extent, &shared, sizeof extent);

    assert_ok(set(f, f->work, words(high, 1, 2), 9));
    assert_reads(f->reader, words(low, 3, 1), 9);
    assert_fails(f->reader, words(low, 2, 1), REFUSAL);
    assert_ok(gpurt_free(low));
    assert_fails(f->reader, high, REFUSAL);
}

WRAP_TEST(a_wrap_that_bridges_two_others_takes_on_the_taint_and_order_of_both) {
    gpurt_handle low = wrap_words(f, memory, 0, 2), high = wrap_words(f, memory, 4, 2);
    gpurt_handle seen = buffer_of(f, 0, 0, 0);
    spoiled(f, low);
    gate *gate = settle_and_gate(f, f->reader);
    assert_ok(set(f, f->reader, high, 9));
    gpurt_handle bridge = wrap_words(f, memory, 1, 4);
    assert_error(check_one(words(bridge, 0, 1)), GPURT_TAINTED, REFUSAL);
    assert_ok(add(f, f->work, words(bridge, 1, 3), seen, 0));
    assert_held(seen);
    gate_open(gate);
    assert_reads(f->reader, seen, 2, 3, 9);
}

WRAP_TEST(overlapping_wraps_share_their_order_and_disjoint_bytes_do_not_wait) {
    gpurt_handle low = wrap_words(f, memory, 0, 3), high = wrap_words(f, memory, 2, 4);
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(set(f, f->work, low, 10));
    assert_ok(increment(f, f->reader, words(high, 1, 3)));
    assert_reads(f->reader, words(high, 1, 3), 4, 5, 6);
    assert_ok(increment(f, f->reader, high));
    assert_held(words(high, 3, 1));
    gate_open(gate);
    assert_reads(f->reader, high, 11, 5, 6, 7);
}

WRAP_TEST(a_copy_between_overlapping_wraps_is_an_overlapping_copy) {
    gpurt_handle low = wrap_words(f, memory, 0, 5), high = wrap_words(f, memory, 1, 5);
    assert_ok(gpurt_copy(f->work, high, low));
    assert_reads(f->reader, high, 0, 1, 2, 3, 4);
}

WRAP_TEST(a_graph_sees_an_overlap_with_a_wrap_made_after_its_capture) {
    gpurt_handle low = wrap_words(f, memory, 2, 2);
    gpurt_graph *graph = capture_increment(f, low);
    assert_ok(gpurt_graph_launch(f->work, graph));
    gpurt_handle all = wrap_words(f, memory, 0, 6);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, all, 0, 1, 4, 5, 4, 5);
    spoiled(f, words(all, 3, 1));
    assert_skipped(gpurt_graph_launch(f->work, graph));
    assert_fails(f->reader, words(all, 2, 1), REFUSAL);
    gpurt_graph_destroy(graph);
}

WRAP_TEST(a_slice_cannot_leave_its_wrap_for_a_neighbours_bytes) {
    gpurt_handle all = wrap_words(f, memory, 0, 6), part = wrap_words(f, memory, 1, 2);
    part.size += WORD;
    assert_status(set(f, f->work, part, 9), GPURT_ERROR_INVALID_HANDLE);
    assert_reads(f->reader, words(all, 3, 3), 3, 4, 5);
}

WRAP_TEST(bytes_that_no_handle_covers_any_more_start_clean) {
    gpurt_handle all = spoiled(f, wrap_words(f, memory, 0, 6)), kept = wrap_words(f, memory, 0, 2);
    assert_ok(gpurt_free(all));
    all = wrap_words(f, memory, 0, 6);
    assert_reads(f->reader, words(all, 2, 4), 2, 3, 4, 5);
    assert_fails(f->reader, words(all, 0, 2), REFUSAL);
    assert_ok(gpurt_free(all));
    assert_ok(gpurt_free(kept));
    assert_reads(f->reader, wrap_words(f, memory, 0, 2), 0, 1);
}

WRAP_TEST(uncovered_bytes_start_clean_however_many_wraps_were_freed_in_a_row) {
    enum { WRAPS = 20000 }; /* More than the journal holds. */
    gpurt_handle bad = spoiled(f, wrap_words(f, memory, 0, 1));
    for (int i = 0; i < WRAPS; i++) {
        gpurt_handle other = {0};
        assert_ok(wrap_counted(f->work, memory + 1, WORD, NULL, &other));
        assert_ok(gpurt_free(other));
    }
    assert_ok(gpurt_free(bad));
    assert_reads(f->reader, wrap_words(f, memory, 0, 1), 0);
}

WRAP_TEST(a_new_wrap_waits_for_the_work_queued_through_a_freed_one) {
    gpurt_handle old = wrap_words(f, memory, 0, 1);
    gate *gate = settle_and_gate(f, f->reader);
    assert_ok(set(f, f->reader, old, 10));
    assert_ok(gpurt_free(old));
    gpurt_handle young = wrap_words(f, memory, 0, 1);
    assert_ok(increment(f, f->work, young));
    assert_held(young);
    gate_open(gate);
    assert_reads(f->reader, young, 11);
}

DEVICE_TEST(a_wrap_of_the_clients_own_memory_is_another_handle_to_it) {
    gpurt_handle own = buffer_of(f, 1, 2, 3), alias = wrap_words(f, address_of(own), 1, 2);
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(set(f, f->work, own, 10));
    assert_ok(increment(f, f->reader, alias));
    assert_held(alias);
    gate_open(gate);
    assert_reads(f->reader, own, 10, 11, 11);

    spoiled(f, words(alias, 1, 1));
    assert_fails(f->reader, words(own, 2, 1), REFUSAL);
    assert_ok(gpurt_free(alias));
    assert_fails(f->reader, words(own, 2, 1), REFUSAL);
    assert_reads(f->reader, words(own, 0, 2), 10, 11);
}

DEVICE_TEST(a_wrap_of_pinned_memory_can_be_mapped) {
    gpurt_handle pinned = new_pinned(f, 8), alias = wrap_words(f, address_of(pinned), 1, 1);
    assert_ok(gpurt_copy(f->work, pinned, buffer_of(f, 1, 2)));
    void *bytes = NULL;
    assert_ok(gpurt_map(alias, GPURT_IN, &bytes));
    assert_int_equal(*(int32_t *)bytes, 2);
    assert_status(write_values(f->work, pinned, 3, 4), GPURT_ERROR_INVALID_STATE);
    assert_ok(gpurt_unmap(alias, NULL));
}

WRAP_TEST(release_comes_once_after_the_free_and_the_queued_work) {
    atomic_int releases = 0, neighbour_releases = 0;
    gpurt_handle data = {0}, neighbour = {0};
    assert_ok(wrap_counted(f->work, memory, WORD, &releases, &data));
    assert_ok(wrap_counted(f->work, memory, WORD, &neighbour_releases, &neighbour));
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(increment(f, f->work, data));
    assert_ok(gpurt_free(data));
    assert_held(neighbour);
    assert_int_equal(releases, 0);
    gate_open(gate);
    assert_ok(gpurt_client_sync(f->client));
    assert_int_equal(releases, 1);
    assert_int_equal(neighbour_releases, 0);

    fixture_reopen(f, &f->desc);
    assert_int_equal(releases, 1);
    assert_int_equal(neighbour_releases, 1);
}

WRAP_TEST(release_waits_for_a_graph_that_uses_the_wrap) {
    atomic_int releases = 0;
    gpurt_handle data = {0};
    assert_ok(wrap_counted(f->work, memory, WORD, &releases, &data));
    gpurt_graph *graph = capture_increment(f, data);
    assert_ok(gpurt_free(data));
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_ok(gpurt_client_sync(f->client));
    assert_int_equal(releases, 0);
    gpurt_graph_destroy(graph);
    assert_ok(gpurt_client_sync(f->client));
    assert_int_equal(releases, 1);
    assert_reads(f->reader, wrap_words(f, memory, 0, 1), 1);
}

static void assert_wrap_refused(fixture *f, gpurt_stream *stream, void *address, size_t size) {
    atomic_int releases = 0;
    gpurt_handle handle = {1, 2, 3};
    assert_status(wrap_counted(stream, address, size, &releases, &handle),
                  GPURT_ERROR_INVALID_ARGUMENT);
    assert_int_equal(handle.id, 0);
    assert_ok(gpurt_client_sync(f->client));
    assert_int_equal(releases, 1);
}

WRAP_TEST(a_bad_wrap_is_refused_and_still_released) {
    assert_wrap_refused(f, NULL, memory, WORD);
    assert_wrap_refused(f, f->work, NULL, WORD);
    assert_wrap_refused(f, f->work, memory, SIZE_MAX);
    if (backend_under_test() != ON_HOST) {
        assert_wrap_refused(f, f->work, scratch(f, WORD), WORD);
        assert_wrap_refused(f, f->work, memory, (size_t)1 << 40);
        if (gpurt_device_count(f->client) > 1)
            assert_wrap_refused(f, new_stream(f, 1), memory, WORD);
    }

    gpurt_handle handle = {0};
    gpurt_wrap_desc unsized = {.address = memory, .size = WORD};
    assert_error(gpurt_wrap(f->work, &unsized, &handle), GPURT_ERROR_INVALID_ARGUMENT,
                 "struct_size");
    assert_error(gpurt_wrap(f->work, NULL, &handle), GPURT_ERROR_INVALID_ARGUMENT, "NULL");
    atomic_int releases = 0;
    assert_error(wrap_counted(f->work, memory, WORD, &releases, NULL), GPURT_ERROR_INVALID_ARGUMENT,
                 "NULL");
    assert_int_equal(releases, 1);
}

/* A framework's empty tensor has no address. */
DEVICE_TEST(a_wrap_may_be_empty) {
    gpurt_handle empty = wrapped(f, NULL, 0);
    assert_int_equal(empty.size, 0);
    assert_ok(increment(f, f->work, empty));
    assert_ok(check_one(empty));
}
