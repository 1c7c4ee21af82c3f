/* Where a failure goes, and what heals it. */
#include "conformance/steps.h"

SCENARIO(t01_a_refused_chain_spares_the_chain_beside_it) {
    gpurt_handle good[3], bad[3];
    for (size_t i = 0; i < 3; i++) {
        good[i] = buffer_of(f, 0, 0);
        bad[i] = buffer_of(f, 0, 0);
    }
    assert_ok(set(f, f->work, good[0], 1));
    refuse(f, f->work, gpurt_out(bad[0]));
    for (size_t i = 1; i < 3; i++) {
        assert_ok(add(f, f->work, good[i - 1], good[i], 10));
        assert_skipped(add(f, f->work, bad[i - 1], bad[i], 10));
    }
    assert_reads(f->reader, good[2], 21, 21);
    assert_fails(f->reader, bad[2], REFUSAL);
}

SCENARIO(t02_a_refused_output_fails_on_every_stream) {
    gpurt_handle out = buffer_of(f, 1, 2);
    refuse(f, f->work, gpurt_out(out));
    assert_fails(f->reader, out, REFUSAL);
    assert_ok(gpurt_stream_flush(f->work));
    assert_fails(f->work, out, REFUSAL);
}

SCENARIO(t03_reader_owned_buffer_fails) {
    gpurt_handle out = new_buffer(f, f->reader, 64);
    refuse(f, f->work, gpurt_out(out));
    assert_fails(f->reader, out, REFUSAL);
}

SCENARIO(t04_a_buffer_outside_the_failure_reads_normally) {
    gpurt_handle before = buffer_of(f, 1, 2), out = buffer_of(f, 0, 0), after = buffer_of(f, 3, 4);
    refuse(f, f->work, gpurt_out(out));
    assert_reads(f->reader, before, 1, 2);
    assert_fails(f->reader, out, REFUSAL);
    assert_reads(f->reader, after, 3, 4);
}

SCENARIO(t06_a_refusal_leaves_its_input_readable) {
    gpurt_handle in = buffer_of(f, 1, 2), out = buffer_of(f, 0, 0);
    refuse(f, f->work, gpurt_in(in), gpurt_out(out));
    assert_reads(f->reader, in, 1, 2);
    assert_fails(f->reader, out, REFUSAL);
    assert_ok(write_values(f->work, out, 3, 4));
    assert_reads(f->reader, out, 3, 4);
}

SCENARIO(t07_flushes_and_failed_reads_heal_nothing) {
    gpurt_handle out = spoiled(f, buffer_of(f, 1, 2));
    uint64_t id = failure_of(out).id;
    for (int round = 0; round < 50; round++) {
        gpurt_stream *stream = round % 2 ? f->work : f->reader;
        assert_ok(gpurt_stream_flush(stream));
        assert_ok(gpurt_stream_sync(stream));
        assert_ok(gpurt_client_sync(f->client));
        assert_fails(stream, out, REFUSAL);
    }
    assert_int_equal(failure_of(out).id, id);
}

SCENARIO(t08_a_host_write_heals_for_good) {
    gpurt_handle out = spoiled(f, buffer_of(f, 1, 2));
    assert_ok(write_values(f->reader, out, 3, 4));
    assert_reads(f->reader, out, 3, 4);
    assert_ok(gpurt_stream_flush(f->work));
    assert_ok(gpurt_stream_flush(f->reader));
    assert_ok(gpurt_client_sync(f->client));
    assert_reads(f->work, out, 3, 4);
    assert_int_equal(stats_of(f).live_failures, 0);
}

SCENARIO(t09_a_launch_that_only_writes_runs_and_heals) {
    gpurt_handle out = spoiled(f, buffer_of(f, 1, 2));
    assert_ok(set(f, f->work, out, 7));
    assert_reads(f->reader, out, 7, 7);
}

SCENARIO(t09_a_fill_and_a_copy_heal_too) {
    gpurt_handle filled = spoiled(f, buffer_of(f, 1, 2)), copied = spoiled(f, buffer_of(f, 1, 2));
    assert_ok(gpurt_fill(f->work, filled, &(int32_t){7}, sizeof(int32_t)));
    assert_ok(gpurt_copy(f->work, copied, filled));
    assert_reads(f->reader, copied, 7, 7);
}

SCENARIO(t10_copies_pass_on_one_failure_and_show_its_path) {
    gpurt_handle root = spoiled(f, buffer_of(f, 1)), middle = buffer_of(f, 2),
                 last = buffer_of(f, 3);
    assert_skipped(gpurt_copy(f->work, middle, root));
    assert_skipped(gpurt_copy(f->work, last, middle));

    assert_fails(f->reader, last, REFUSAL);
    assert_contains(gpurt_error_message(), "caused by `broken`");
    assert_contains(gpurt_error_message(), "failure #");
    assert_int_equal(occurrences(gpurt_error_message(), "skipped `"), 2);

    const gpurt_handle chain[] = {root, middle, last};
    assert_int_not_equal(failure_of(root).id, 0);
    for (size_t hops = 0; hops < COUNT_OF(chain); hops++) {
        assert_int_equal(failure_of(chain[hops]).id, failure_of(root).id);
        assert_int_equal(failure_of(chain[hops]).hops, hops);
    }
}

SCENARIO(t11_check_names_the_cause_and_consumes_nothing) {
    gpurt_handle clean = buffer_of(f, 1), tainted = spoiled(f, buffer_of(f, 2));
    for (int round = 0; round < 3; round++) {
        assert_ok(check_one(clean));
        assert_error(check_one(tainted), GPURT_TAINTED, REFUSAL);
        assert_error(gpurt_check(LIST_OF(gpurt_handle, clean, tainted)), GPURT_TAINTED, REFUSAL);
    }
    assert_fails(f->reader, tainted, REFUSAL);
    assert_reads(f->reader, clean, 1);
}

SCENARIO(t11_check_neither_waits_nor_calls_the_driver) {
    gpurt_handle pending = buffer_of(f, 1), tainted = spoiled(f, buffer_of(f, 2));
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(set(f, f->work, pending, 5));

    uint64_t calls = driver_calls();
    assert_ok(check_one(pending));
    assert_status(check_one(tainted), GPURT_TAINTED);
    assert_int_equal(failure_of(tainted).cause, GPURT_ERROR_COMPILE);
    assert_int_equal(driver_calls(), calls);

    gate_open(gate);
    assert_reads(f->reader, pending, 5);
}

/* `out` receives the grid and the block, which is 2 x 1 x 1. */
static gpurt_status launch_grid_from(fixture *f, gpurt_handle grid, gpurt_handle out) {
    gpurt_launch_desc desc = gpurt_launch_1d(1, 2);
    desc.grid_from = grid;
    return launch_with(f->work, suite_kernel(f, "report_shape"), &desc, gpurt_out(out));
}

SCENARIO(t12_a_tainted_grid_skips_the_launch) {
    gpurt_handle grid = spoiled(f, buffer_of(f, 1, 1, 1)), out = buffer_filled(f, 6, 9);
    assert_skipped(launch_grid_from(f, grid, out));
    assert_fails(f->reader, out, REFUSAL);
    assert_fails(f->reader, grid, REFUSAL);
    take_back(f, out);
    assert_reads_all(f->reader, out, 9);
}

SCENARIO(t13_a_grid_with_a_zero_runs_and_heals_nothing) {
    static const int32_t grids[][3] = {{0, 0, 0}, {0, 1, 1}, {1, 0, 1}, {1, 1, 0}};
    gpurt_handle tainted = spoiled(f, buffer_filled(f, 6, 9)), clean = buffer_filled(f, 6, 9);
    for (size_t i = 0; i < COUNT_OF(grids); i++) {
        gpurt_handle grid = buffer_from(f, grids[i], sizeof grids[i]);
        assert_ok(launch_grid_from(f, grid, tainted));
        assert_ok(launch_grid_from(f, grid, clean));
        assert_fails(f->reader, tainted, REFUSAL);
        assert_reads_all(f->reader, clean, 9);
        assert_reads_bytes(f->reader, grid, grids[i], sizeof grids[i]);
    }
}

SCENARIO(t13_a_clean_grid_runs_that_grid) {
    gpurt_handle grid = buffer_of(f, 4, 2, 3), out = spoiled(f, buffer_filled(f, 6, 9));
    assert_ok(launch_grid_from(f, grid, out));
    assert_reads(f->reader, out, 4, 2, 3, 2, 1, 1);
    assert_reads(f->reader, grid, 4, 2, 3);
}

SCENARIO(t13_the_launch_waits_for_the_writer_of_its_grid) {
    gpurt_handle grid = buffer_of(f, 1, 1, 1), out = buffer_filled(f, 6, 9);
    assert_ok(gpurt_kernel_compile(suite_kernel(f, "report_shape"), 0));
    gate *gate = settle_and_gate(f, f->reader);
    assert_ok(set(f, f->reader, grid, 3));
    gate_open_soon(gate);
    assert_ok(launch_grid_from(f, grid, out));
    assert_reads(f->reader, out, 3, 3, 3, 2, 1, 1);
}

SCENARIO(t14_a_refusal_taints_a_buffer_bound_as_both_in_and_out) {
    gpurt_handle first = buffer_of(f, 1), second = buffer_of(f, 2);
    refuse(f, f->work, gpurt_in(first), gpurt_out(first));
    refuse(f, f->work, gpurt_out(second), gpurt_in(second));
    assert_fails(f->reader, first, REFUSAL);
    assert_fails(f->reader, second, REFUSAL);
}

SCENARIO(t14_a_buffer_bound_as_both_in_and_out_cannot_heal_itself) {
    gpurt_handle data = spoiled(f, buffer_of(f, 1));
    assert_skipped(add(f, f->work, data, data, 1));
    assert_fails(f->reader, data, REFUSAL);
}

SCENARIO(t15_a_lazy_read_fails_at_the_map) {
    gpurt_handle data = spoiled(f, buffer_of(f, 1)), landing = new_pinned(f, data.size);
    void *bytes = NULL;
    assert_skipped(gpurt_copy(f->reader, landing, data));
    assert_error(gpurt_map(landing, GPURT_IN, &bytes), GPURT_TAINTED, REFUSAL);
    assert_null(bytes);

    assert_ok(set(f, f->work, data, 5));
    assert_ok(gpurt_copy(f->reader, landing, data));
    assert_ok(gpurt_map(landing, GPURT_IN, &bytes));
    assert_memory_equal(bytes, &(int32_t){5}, sizeof(int32_t));
    assert_ok(gpurt_unmap(landing, NULL));
}

SCENARIO(t16_overwriting_half_heals_that_half_only) {
    gpurt_handle data = spoiled(f, buffer_of(f, 1, 2, 3, 4));
    assert_ok(set(f, f->work, words(data, 0, 2), 7));
    assert_reads(f->reader, words(data, 0, 2), 7, 7);
    assert_fails(f->reader, words(data, 2, 2), REFUSAL);
    assert_fails(f->reader, data, REFUSAL);
    assert_ok(write_values(f->work, words(data, 2, 2), 8, 9));
    assert_reads(f->reader, data, 7, 7, 8, 9);
}

SCENARIO(t16_a_short_write_heals_only_the_bytes_it_writes) {
    gpurt_handle data = spoiled(f, buffer_of(f, 1, 2));
    char back[4] = "";
    assert_ok(gpurt_write(f->work, data, "abc", 3));
    assert_ok(gpurt_read(f->reader, data, back, 3));
    assert_string_equal(back, "abc");
    assert_error(gpurt_read(f->reader, data, back, 4), GPURT_TAINTED, REFUSAL);
}

SCENARIO(t16_a_refusal_on_a_slice_spares_the_rest_to_the_byte) {
    gpurt_handle data = buffer_from(f, "abcdefgh", 8);
    refuse(f, f->work, gpurt_out(gpurt_slice(data, 3, 2)));
    assert_reads_bytes(f->reader, gpurt_slice(data, 0, 3), "abc", 3);
    assert_reads_bytes(f->reader, gpurt_slice(data, 5, 3), "fgh", 3);
    assert_fails(f->reader, gpurt_slice(data, 0, 4), REFUSAL);
    assert_fails(f->reader, gpurt_slice(data, 4, 4), REFUSAL);

    gpurt_handle extent = failure_of(data).extent;
    assert_int_equal(extent.id, data.id);
    assert_int_equal(extent.offset, 3);
    assert_int_equal(extent.size, 2);
}

SCENARIO(t16_a_half_tainted_source_taints_the_whole_destination) {
    gpurt_handle from = buffer_of(f, 1, 2), to = buffer_of(f, 3, 4);
    spoiled(f, words(from, 1, 1));
    assert_skipped(gpurt_copy(f->work, to, from));
    assert_fails(f->reader, words(to, 0, 1), REFUSAL);
    assert_reads(f->reader, words(from, 0, 1), 1);
}

SCENARIO(a_launch_of_no_threads_consults_its_inputs_and_heals_nothing) {
    gpurt_handle tainted = spoiled(f, buffer_of(f, 1)), clean = buffer_of(f, 2);
    gpurt_kernel *kernel = suite_kernel(f, "add");
    assert_ok(launch(f->work, kernel, 0, gpurt_in(clean), gpurt_out(tainted), gpurt_i32(1),
                     gpurt_i32(1)));
    assert_fails(f->reader, tainted, REFUSAL);
    assert_skipped(launch(f->work, kernel, 0, gpurt_in(tainted), gpurt_out(clean), gpurt_i32(1),
                          gpurt_i32(1)));
}

DEVICE_TEST(a_tainted_input_outranks_a_fault_in_the_launch) {
    gpurt_handle in = buffer_of(f, 1), out = buffer_of(f, 2);
    assert_ok(gpurt_taint(f->work, in, "the first cause"));
    assert_skipped(launch(f->work, broken_kernel(f), 1, gpurt_in(in), gpurt_out(out)));
    assert_fails(f->reader, out, "the first cause");
}

DEVICE_TEST(a_skip_spares_its_clean_inputs) {
    gpurt_handle clean = buffer_of(f, 1), out = buffer_of(f, 2);
    assert_skipped(sum(f, f->work, clean, spoiled(f, buffer_of(f, 3)), out));
    assert_reads(f->reader, clean, 1);
    assert_fails(f->reader, out, REFUSAL);
}
