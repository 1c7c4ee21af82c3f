/* Checked mode: bytes that nothing has written. CUDA sees whole arguments; the host device sees
 * each load and store. */
#include "conformance/process.h"
#include "faults/steps.h"

/* Four words, of which the third has not been written. */
static gpurt_handle buffer_with_hole(fixture *f) {
    gpurt_handle buffer = new_buffer(f, f->work, 4 * sizeof(int32_t));
    assert_ok(write_values(f->work, buffer, 10, 11));
    assert_ok(set(f, f->work, words(buffer, 3, 1), 13));
    return buffer;
}

static gpurt_status load_word(fixture *f, gpurt_handle in, gpurt_handle out, int32_t index) {
    return launch(f->work, suite_kernel(f, "load_word"), 1, gpurt_in(in), gpurt_out(out),
                  gpurt_i32(index));
}

DEVICE_TEST(f05_exactly_the_bytes_that_nothing_wrote_fail) {
    go_checked(f);
    gpurt_handle buffer = buffer_with_hole(f);
    assert_fails(f->reader, buffer, UNWRITTEN);
    assert_error(check_one(buffer), GPURT_TAINTED, UNWRITTEN);
    assert_error(wait_one(buffer, GPURT_FOREVER), GPURT_TAINTED, UNWRITTEN);
    assert_extent(buffer, 8, 4);
    assert_reads(f->reader, words(buffer, 0, 2), 10, 11);
    assert_reads(f->reader, words(buffer, 3, 1), 13);

    assert_ok(gpurt_fill(f->work, gpurt_slice(buffer, 8, 3), "", 1));
    assert_extent(buffer, 11, 1);
    assert_ok(gpurt_copy(f->work, gpurt_slice(buffer, 11, 1), gpurt_slice(buffer, 8, 1)));
    assert_reads(f->reader, buffer, 10, 11, 0, 13);
}

DEVICE_TEST(f05_a_map_needs_written_bytes_and_an_output_map_writes_them) {
    go_checked(f);
    gpurt_handle pinned = new_pinned(f, sizeof(int32_t));
    void *address = NULL;
    assert_error(gpurt_map(pinned, GPURT_IN, &address), GPURT_TAINTED, UNWRITTEN);
    assert_error(gpurt_map(pinned, GPURT_INOUT, &address), GPURT_TAINTED, UNWRITTEN);
    assert_ok(gpurt_map(pinned, GPURT_OUT, &address));
    *(int32_t *)address = 6;
    assert_ok(gpurt_unmap(pinned, NULL));
    assert_reads(f->reader, pinned, 6);
}

DEVICE_TEST(f05_reused_memory_is_unwritten_again) {
    go_checked(f);
    gpurt_handle old = buffer_of(f, 1);
    assert_reads(f->reader, old, 1);
    assert_ok(gpurt_free(old));
    assert_fails(f->reader, new_buffer(f, f->work, old.size), UNWRITTEN);
}

DEVICE_TEST(f05_work_that_needs_unwritten_bytes_fails_its_outputs) {
    go_checked(f);
    gpurt_handle in = buffer_with_hole(f), copied = buffer_filled(f, 4, 0);
    gpurt_handle loaded = buffer_of(f, 0), external = buffer_of(f, 0);
    assert_error(gpurt_copy(f->work, copied, in), GPURT_TAINTED, UNWRITTEN);
    assert_fails(f->reader, words(copied, 0, 1), UNWRITTEN);

    outside_copy outside = {0};
    assert_error(copy_outside(f->work, &outside, in, external), GPURT_TAINTED, UNWRITTEN);
    assert_int_equal(outside.runs, 0);
    assert_fails(f->reader, external, UNWRITTEN);

    gpurt_status status = load_word(f, in, loaded, 2);
    if (backend_under_test() == ON_HOST) {
        assert_failure(f, loaded, "uninitialised load of 4 bytes at offset 8 of argument 0",
                       GPURT_ERROR_FAULT, 0);
        assert_contains(gpurt_error_message(), line_of(f, "loads a word"));
    } else {
        assert_skipped(status);
        assert_fails(f->reader, loaded, UNWRITTEN);
    }
}

DEVICE_TEST(f05_only_the_host_device_lets_a_kernel_step_around_a_hole) {
    go_checked(f);
    gpurt_handle in = buffer_with_hole(f), out = buffer_of(f, 0);
    load_word(f, in, out, 3);
    if (backend_under_test() == ON_HOST) {
        assert_reads(f->reader, out, 13);
    } else {
        assert_fails(f->reader, out, UNWRITTEN);
    }
}

DEVICE_TEST(f05_a_kernel_that_reads_back_what_it_wrote_passes) {
    go_checked(f);
    gpurt_handle work = new_buffer(f, f->work, 2 * sizeof(int32_t));
    assert_ok(store_then_load(f, work, 0, 0));
    assert_reads(f->reader, work, 21, 42);
}

DEVICE_TEST(f05_a_replay_is_checked_like_the_calls_in_it) {
    go_checked(f);
    gpurt_handle in = new_buffer(f, f->work, 4), out = new_buffer(f, f->work, 4);
    gpurt_stream *recorded = begin_capture(f);
    assert_ok(add(f, recorded, in, out, 1));
    gpurt_graph *graph = end_capture(f, recorded);
    assert_fails(f->reader, out, UNWRITTEN);
    gpurt_graph_launch(f->work, graph);
    assert_fails(f->reader, out, "`add`");
    assert_ok(write_values(f->work, in, 4));
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, out, 5);
}

TEST(f05_the_environment_turns_it_on_unless_the_client_declines) {
    if (!in_child()) {
        run_child("GPURT_CHECKED=1");
        return;
    }
    fixture *f = fixture_open(NULL);
    assert_fails(f->reader, new_buffer(f, f->work, 4), UNWRITTEN);
    fixture_reopen(f, &(gpurt_client_desc){.checked = -1});
    assert_ok(check_one(new_buffer(f, f->work, 4)));
    fixture_close(f);
}
