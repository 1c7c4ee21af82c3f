/* Allocations, slices, and the calls that move bytes. */
#include <string.h>

#include "conformance/steps.h"

enum { MIB = 1 << 20 };

/* Bytes with no short period, so that a piece put in the wrong place shows. */
static uint8_t *noise(fixture *f, size_t size) {
    uint8_t *bytes = scratch(f, size);
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)((i * 2654435761U >> 13) ^ (i >> 20));
    return bytes;
}

/* One buffer of each kind that a stream of device 0 can meet. */
enum { LOCAL, PINNED, REMOTE, PLACES };

static gpurt_handle buffer_in(fixture *f, int place, const void *bytes, size_t size) {
    gpurt_stream *stream = place == REMOTE
                               ? gpurt_default_stream(f->client, gpurt_device_count(f->client) - 1)
                               : f->work;
    gpurt_handle buffer = place == PINNED ? new_pinned(f, size) : new_buffer(f, stream, size);
    assert_ok(gpurt_write(stream, buffer, bytes, size));
    return buffer;
}

DEVICE_TEST(a_size_of_zero_is_allowed_everywhere) {
    gpurt_handle empty = new_buffer(f, f->work, 0), pinned = new_pinned(f, 0);
    gpurt_handle data = buffer_of(f, 1), end = gpurt_slice(data, 4, 0);
    assert_int_not_equal(empty.id, 0);
    assert_int_equal(empty.size, 0);
    assert_ok(gpurt_write(f->work, empty, NULL, 0));
    assert_ok(gpurt_write(f->work, data, NULL, 0));
    assert_ok(gpurt_read(f->reader, empty, NULL, 0));
    assert_ok(gpurt_copy(f->work, empty, pinned));
    assert_ok(gpurt_copy(f->work, end, empty));
    assert_ok(gpurt_fill(f->work, empty, "abcdefgh", 8));
    assert_ok(set(f, f->work, empty, 1));
    assert_ok(
        launch(f->work, suite_kernel(f, "set"), 1, gpurt_out(empty), gpurt_i32(1), gpurt_i32(0)));
    void *bytes = NULL;
    assert_ok(gpurt_map(pinned, GPURT_INOUT, &bytes));
    assert_ok(gpurt_unmap(pinned, NULL));
    assert_ok(gpurt_check(NULL, 0));
    assert_ok(gpurt_wait(NULL, 0, 0));
    assert_reads(f->reader, data, 1);
}

DEVICE_TEST(no_bytes_carry_no_failure_and_heal_none) {
    gpurt_handle empty = spoiled(f, new_buffer(f, f->work, 0));
    assert_ok(check_one(empty));
    assert_int_equal(stats_of(f).live_failures, 0);

    gpurt_handle data = spoiled(f, buffer_of(f, 1, 2));
    assert_ok(check_one(gpurt_slice(data, 4, 0)));
    assert_ok(gpurt_read(f->reader, data, NULL, 0));
    assert_ok(gpurt_write(f->work, data, "", 0));
    assert_int_equal(failure_of(data).extent.size, data.size);
}

DEVICE_TEST(a_slice_is_relative_to_its_parent) {
    gpurt_handle data = buffer_of(f, 0, 1, 2, 3, 4, 5), inner = words(words(data, 1, 4), 2, 2);
    assert_int_equal(inner.id, data.id);
    assert_int_equal(inner.offset, 12);
    assert_int_equal(inner.size, 8);
    assert_ok(add(f, f->work, words(data, 1, 2), inner, 10));
    assert_reads(f->reader, data, 0, 1, 2, 11, 12, 5);

    void *start = NULL, *within = NULL;
    assert_ok(gpurt_address(data, &start));
    assert_ok(gpurt_address(inner, &within));
    assert_int_equal((uintptr_t)within - (uintptr_t)start, 12);
}

DEVICE_TEST(a_slice_of_an_overrun_slice_is_still_refused) {
    gpurt_handle overrun = words(words(buffer_of(f, 1, 2, 3, 4), 0, 2), 1, 2);
    assert_status(check_one(overrun), GPURT_ERROR_INVALID_HANDLE);
    assert_status(check_one(words(overrun, 1, 1)), GPURT_ERROR_INVALID_HANDLE);
}

DEVICE_TEST(freeing_a_slice_frees_the_whole_allocation_once) {
    gpurt_handle data = buffer_of(f, 1, 2);
    assert_ok(gpurt_free(words(data, 1, 1)));
    assert_error(check_one(words(data, 0, 1)), GPURT_ERROR_INVALID_HANDLE, "freed");
    assert_status(gpurt_free(data), GPURT_ERROR_INVALID_HANDLE);
    assert_ok(gpurt_free((gpurt_handle){0}));
}

DEVICE_TEST(a_freed_handle_never_names_a_later_allocation) {
    gpurt_handle stale = freed_buffer(f, 4);
    for (int round = 0; round < 1000; round++) {
        gpurt_handle fresh = new_buffer(f, f->work, 4);
        assert_int_not_equal(fresh.id, stale.id);
        assert_status(check_one(stale), GPURT_ERROR_INVALID_HANDLE);
        assert_ok(gpurt_free(fresh));
    }
}

DEVICE_TEST(a_write_and_a_read_may_cover_only_the_first_bytes) {
    gpurt_handle data = buffer_from(f, "abcdef", 6);
    char back[] = "......";
    assert_ok(gpurt_write(f->work, data, "XY", 2));
    assert_ok(gpurt_read(f->reader, data, back, 3));
    assert_string_equal(back, "XYc...");
}

DEVICE_TEST(a_transfer_larger_than_its_buffer_is_refused) {
    gpurt_handle data = buffer_from(f, "abcdef", 6), part = gpurt_slice(data, 0, 3);
    char back[] = "....";
    assert_error(gpurt_read(f->reader, part, back, 4), GPURT_ERROR_INVALID_ARGUMENT, "4 bytes");
    assert_string_equal(back, "....");
    assert_reads_bytes(f->reader, data, "abcdef", 6);
    assert_refused(f, gpurt_write(f->work, part, "WXYZ", 4), GPURT_ERROR_INVALID_ARGUMENT,
                   "4 bytes", part);
    assert_reads_bytes(f->reader, gpurt_slice(data, 3, 3), "def", 3);
}

DEVICE_TEST(the_source_of_a_write_may_be_reused_on_return) {
    enum { WRITES = 200 };
    gpurt_handle data = buffer_filled(f, WRITES, 0);
    int32_t expected[WRITES], value = 0;
    gate_open_soon(settle_and_gate(f, f->work));
    for (int32_t i = 0; i < WRITES; i++) {
        expected[i] = value = i + 1;
        assert_ok(gpurt_write(f->work, words(data, (size_t)i, 1), &value, sizeof value));
        value = -1;
    }
    assert_reads_bytes(f->reader, data, expected, sizeof expected);
}

TEST(a_large_transfer_arrives_whole) {
    const size_t size = (size_t)70 * MIB + 13;
    fixture *f = fixture_open(NULL);
    uint8_t *expected = noise(f, size), *source = memcpy(scratch(f, size), expected, size);
    gpurt_handle there = gpurt_slice(new_buffer(f, f->work, size + 1), 1, size);
    gpurt_handle copy = new_buffer(f, f->reader, size);
    assert_ok(gpurt_write(f->work, there, source, size));
    memset(source, 0, size);
    assert_ok(gpurt_copy(f->reader, copy, there));
    assert_reads_bytes(f->work, copy, expected, size);
    fixture_close(f);
}

DEVICE_TEST(a_copy_works_between_any_two_places) {
    for (int from = 0; from < PLACES; from++) {
        for (int to = 0; to < PLACES; to++) {
            gpurt_handle source = buffer_in(f, from, "abcdefg", 7),
                         target = buffer_in(f, to, ".......", 7);
            assert_ok(gpurt_copy(f->work, gpurt_slice(target, 1, 5), gpurt_slice(source, 2, 5)));
            assert_reads_bytes(f->reader, target, ".cdefg.", 7);
        }
    }
}

DEVICE_TEST(a_copy_of_unequal_sizes_is_refused) {
    gpurt_handle one = buffer_of(f, 1), two = buffer_of(f, 2, 3);
    assert_refused(f, gpurt_copy(f->work, two, one), GPURT_ERROR_INVALID_ARGUMENT,
                   "4 bytes and the destination 8", two);
    assert_reads(f->reader, one, 1);
}

static void check_overlapping_copy(fixture *f, int place, size_t size, size_t to, size_t from) {
    size_t total = size + (to > from ? to : from);
    uint8_t *expected = noise(f, total);
    gpurt_handle data = buffer_in(f, place, expected, total);
    memmove(expected + to, expected + from, size);
    assert_ok(gpurt_copy(f->work, gpurt_slice(data, to, size), gpurt_slice(data, from, size)));
    assert_reads_bytes(f->reader, data, expected, total);
}

DEVICE_TEST(an_overlapping_copy_acts_like_memmove) {
    static const size_t shifts[] = {0, 1, 4, 500, 999, 1000};
    for (int place = 0; place < PLACES; place++) {
        for (size_t i = 0; i < COUNT_OF(shifts); i++) {
            check_overlapping_copy(f, place, 1000, shifts[i], 0);
            check_overlapping_copy(f, place, 1000, 0, shifts[i]);
        }
    }
}

TEST(a_large_overlapping_copy_acts_like_memmove) {
    fixture *f = fixture_open(NULL);
    check_overlapping_copy(f, LOCAL, (size_t)20 * MIB + 5, 3, 0);
    check_overlapping_copy(f, LOCAL, (size_t)20 * MIB + 5, 0, 3);
    fixture_close(f);
}

static void check_fill(fixture *f, gpurt_handle data, size_t offset, size_t pattern_size,
                       size_t repeats) {
    char pattern[] = "abcdefgh", *expected = read_back(f, data);
    for (size_t i = 0; i < repeats * pattern_size; i++)
        expected[offset + i] = pattern[i % pattern_size];
    assert_ok(gpurt_fill(f->work, gpurt_slice(data, offset, repeats * pattern_size), pattern,
                         pattern_size));
    memset(pattern, 0, sizeof pattern);
    assert_reads_bytes(f->reader, data, expected, data.size);
}

DEVICE_TEST(a_fill_repeats_its_pattern_at_any_alignment) {
    static const size_t repeats[] = {1, 2, 7, 1000};
    const size_t size = 8 * 1000 + 16;
    for (int place = LOCAL; place <= PINNED; place++) {
        gpurt_handle data = buffer_in(f, place, noise(f, size), size);
        for (size_t pattern_size = 1; pattern_size <= 8; pattern_size *= 2)
            for (size_t offset = 0; offset <= 8; offset++)
                check_fill(f, data, offset, pattern_size,
                           repeats[(offset + pattern_size) % COUNT_OF(repeats)]);
    }
}

DEVICE_TEST(a_fill_whose_pattern_does_not_fit_is_refused) {
    static const size_t sizes[] = {0, 3, 6, 16};
    gpurt_handle data = buffer_filled(f, 12, 0), odd = gpurt_slice(data, 0, 6);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_refused(f, gpurt_fill(f->work, data, "0123456789abcdef", sizes[i]),
                       GPURT_ERROR_INVALID_ARGUMENT, "1, 2, 4 or 8", data);
    assert_refused(f, gpurt_fill(f->work, odd, "abcd", 4), GPURT_ERROR_INVALID_ARGUMENT,
                   "4-byte patterns", odd);
}

DEVICE_TEST(a_kernel_reads_and_writes_pinned_memory) {
    gpurt_handle in = new_pinned(f, 8), out = new_pinned(f, 8);
    assert_ok(write_values(f->work, in, 1, 2));
    assert_ok(add(f, f->reader, in, out, 10));
    assert_reads(f->work, out, 11, 12);
}

DEVICE_TEST(copies_to_and_from_pinned_memory_and_frees_do_not_block) {
    gpurt_handle source = new_pinned(f, 4), data = buffer_of(f, 0), landing = new_pinned(f, 4);
    assert_ok(write_values(f->work, source, 5));
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(gpurt_copy(f->work, data, source));
    assert_ok(gpurt_copy(f->work, landing, data));
    assert_ok(gpurt_free(source));
    assert_ok(gpurt_free(data));
    assert_held(landing);
    gate_open(gate);
    assert_reads(f->reader, landing, 5);
}

DEVICE_TEST(stats_follow_memory_and_trim_returns_what_is_cached) {
    const size_t size = (size_t)32 * MIB;
    gpurt_handle big = new_buffer(f, f->work, size), other = new_buffer(f, f->work, size);
    gpurt_stats full = stats_of(f);
    assert_in_range(full.bytes_in_use, 2 * size, full.bytes_reserved);
    assert_int_equal(full.peak_bytes_in_use, full.bytes_in_use);

    assert_ok(set(f, f->work, words(other, 0, 1), 1));
    assert_ok(gpurt_free(big));
    assert_int_equal(stats_of(f).bytes_in_use, full.bytes_in_use / 2);
    assert_int_equal(stats_of(f).bytes_reserved, full.bytes_reserved);
    assert_ok(gpurt_client_trim(f->client));
    assert_in_range(stats_of(f).bytes_reserved, size, full.bytes_reserved - size);
    assert_reads(f->reader, words(other, 0, 1), 1);

    assert_ok(gpurt_free(other));
    assert_ok(gpurt_client_trim(f->client));
    assert_int_equal(stats_of(f).bytes_reserved, 0);
    assert_int_equal(stats_of(f).peak_bytes_in_use, full.peak_bytes_in_use);
}

DEVICE_TEST(trim_spares_freed_memory_that_queued_work_still_uses) {
    gpurt_handle data = buffer_filled(f, MIB, 3), result = buffer_of(f, 0);
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(add(f, f->work, words(data, MIB - 1, 1), result, 1));
    assert_ok(gpurt_free(data));
    gate_open_soon(gate);
    assert_ok(gpurt_client_trim(f->client));
    assert_reads(f->reader, result, 4);
}
