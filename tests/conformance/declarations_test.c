/* What a launch reads and writes: the caller's declarations, corrected by the compiled kernel. */
#include "conformance/steps.h"

static const gpurt_arg_kind written_kinds[] = {GPURT_ARG_OUT, GPURT_ARG_OVERWRITE, GPURT_ARG_INOUT};

static gpurt_arg declared(gpurt_arg_kind kind, gpurt_handle handle) {
    return (gpurt_arg){.kind = kind, .as.handle = handle};
}

/* One thread, which is refused for its shared memory: the kernel itself compiles. */
static gpurt_launch_desc beyond_limits(void) {
    gpurt_launch_desc desc = gpurt_launch_1d(1, 1);
    desc.shared_bytes = (size_t)1 << 30;
    return desc;
}

SCENARIO(t17_a_kernel_that_did_not_compile_is_taken_as_declared) {
    gpurt_handle in = buffer_of(f, 1);
    for (size_t i = 0; i < COUNT_OF(written_kinds); i++) {
        gpurt_handle out = buffer_of(f, 2);
        refuse(f, f->work, gpurt_in(in), declared(written_kinds[i], out));
        assert_fails(f->reader, out, REFUSAL);
        bool is_read = written_kinds[i] == GPURT_ARG_INOUT;
        assert_status(launch(f->work, broken_kernel(f), 1, declared(written_kinds[i], out)),
                      is_read ? GPURT_TAINTED : GPURT_ERROR_COMPILE);
    }
    assert_reads(f->reader, in, 1);
}

SCENARIO(t17_an_in_that_is_stored_to_is_also_written) {
    gpurt_handle data = buffer_of(f, 1);
    gpurt_launch_desc desc = beyond_limits();
    assert_refused(f,
                   launch_with(f->work, suite_kernel(f, "store_through_const"), &desc,
                               gpurt_in(data), gpurt_i32(5)),
                   GPURT_ERROR_LIMIT, "shared", data);
}

SCENARIO(t17_an_in_with_an_atomic_is_also_written) {
    gpurt_handle counter = buffer_of(f, 1);
    gpurt_launch_desc desc = beyond_limits();
    assert_refused(f,
                   launch_with(f->work, suite_kernel(f, "count_threads"), &desc, gpurt_in(counter)),
                   GPURT_ERROR_LIMIT, "shared", counter);
}

SCENARIO(t17_an_in_that_is_stored_to_is_ordered_as_a_write) {
    gpurt_handle data = buffer_of(f, 1), copy = buffer_of(f, 0);
    gpurt_kernel *store = suite_kernel(f, "store_through_const");
    assert_ok(gpurt_kernel_compile(store, 0));
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(launch(f->work, store, 1, gpurt_in(data), gpurt_i32(5)));
    assert_ok(add(f, f->reader, data, copy, 0));
    assert_held(copy);
    gate_open(gate);
    assert_reads(f->reader, copy, 5);
}

SCENARIO(t17_an_in_that_is_stored_to_heals_nothing) {
    gpurt_handle data = spoiled(f, buffer_of(f, 1));
    assert_skipped(
        launch(f->work, suite_kernel(f, "store_through_const"), 1, gpurt_in(data), gpurt_i32(5)));
    assert_fails(f->reader, data, REFUSAL);
}

SCENARIO(t17_an_out_that_is_loaded_is_also_read) {
    gpurt_handle data = buffer_of(f, 1);
    gpurt_kernel *kernel = suite_kernel(f, "increment");
    assert_ok(launch(f->work, kernel, 1, gpurt_out(data), gpurt_i32(1)));
    assert_reads(f->reader, data, 2);

    spoiled(f, data);
    assert_error(launch(f->work, kernel, 1, gpurt_out(data), gpurt_i32(1)), GPURT_TAINTED,
                 "OVERWRITE");
    assert_fails(f->reader, data, REFUSAL);
}

SCENARIO(t17_an_out_with_an_atomic_is_also_read) {
    gpurt_handle counter = spoiled(f, buffer_of(f, 1));
    assert_error(launch(f->work, suite_kernel(f, "count_threads"), 1, gpurt_out(counter)),
                 GPURT_TAINTED, "OVERWRITE");
    assert_fails(f->reader, counter, REFUSAL);
}

SCENARIO(t17_an_overwrite_that_is_read_back_runs_and_heals) {
    gpurt_handle data = spoiled(f, buffer_of(f, 1, 2));
    assert_ok(launch(f->work, suite_kernel(f, "write_then_double"), 2, gpurt_overwrite(data),
                     gpurt_i32(4)));
    assert_reads(f->reader, data, 8, 8);
}

SCENARIO(t17_an_overwrite_with_an_atomic_is_taken_as_declared) {
    gpurt_handle counter = spoiled(f, buffer_of(f, 1));
    assert_ok(launch(f->work, suite_kernel(f, "count_threads"), 3, gpurt_overwrite(counter)));
    assert_reads(f->reader, counter, 4);
}

SCENARIO(t17_an_output_that_is_never_stored_to_is_not_healed) {
    gpurt_handle unused = spoiled(f, buffer_of(f, 1)), in = buffer_of(f, 2), out = buffer_of(f, 3);
    for (size_t i = 0; i < COUNT_OF(written_kinds); i++) {
        gpurt_status status =
            launch(f->work, suite_kernel(f, "ignore_first"), 1, declared(written_kinds[i], unused),
                   gpurt_in(in), gpurt_out(out));
        assert_status(status, written_kinds[i] == GPURT_ARG_INOUT ? GPURT_TAINTED : GPURT_OK);
        assert_fails(f->reader, unused, REFUSAL);
    }
}

SCENARIO(t17_an_output_that_is_never_stored_to_is_not_tainted) {
    gpurt_handle unused = buffer_of(f, 1), tainted = spoiled(f, buffer_of(f, 2));
    gpurt_handle only_loaded = buffer_of(f, 3), out = buffer_of(f, 4);
    gpurt_kernel *kernel = suite_kernel(f, "ignore_first");
    gpurt_launch_desc desc = beyond_limits();
    for (size_t i = 0; i < COUNT_OF(written_kinds); i++) {
        gpurt_arg first = declared(written_kinds[i], unused);
        assert_skipped(launch(f->work, kernel, 1, first, gpurt_in(tainted), gpurt_out(out)));
        assert_refused(f,
                       launch_with(f->work, kernel, &desc, first,
                                   declared(written_kinds[i], only_loaded), gpurt_out(out)),
                       GPURT_ERROR_LIMIT, "shared", out);
        assert_reads(f->reader, unused, 1);
        assert_reads(f->reader, only_loaded, 3);
    }
}

SCENARIO(t17_a_pointer_that_escapes_is_taken_as_declared) {
    gpurt_handle data = buffer_of(f, 1), slot = new_buffer(f, f->work, sizeof(void *));
    gpurt_kernel *kernel = suite_kernel(f, "set_after_escape");
    const gpurt_arg args[] = {gpurt_out(data), gpurt_overwrite(slot), gpurt_i32(6)};
    gpurt_launch_desc desc = beyond_limits();
    assert_refused(f, gpurt_launch(f->work, kernel, &desc, args, COUNT_OF(args)), GPURT_ERROR_LIMIT,
                   "shared", data);
    assert_ok(launch_threads(f->work, kernel, 1, args, COUNT_OF(args)));
    assert_reads(f->reader, data, 6);
}

SCENARIO(t17_a_pointer_that_escapes_keeps_what_was_seen) {
    gpurt_handle data = buffer_of(f, 1), slot = new_buffer(f, f->work, sizeof(void *));
    gpurt_kernel *kernel = suite_kernel(f, "increment_and_escape");
    gpurt_launch_desc desc = beyond_limits();
    assert_refused(f, launch_with(f->work, kernel, &desc, gpurt_in(data), gpurt_out(slot)),
                   GPURT_ERROR_LIMIT, "shared", data);
    assert_skipped(launch(f->work, kernel, 1, gpurt_out(data), gpurt_out(slot)));
}
