/* The application's own part in failures: tainting, taking back, callbacks and foreign work. */
#include <string.h>

#include "conformance/steps.h"

SCENARIO(t22_taint_marks_bytes_with_the_applications_reason) {
    gpurt_handle batch = buffer_of(f, 1, 2), out = buffer_of(f, 0);
    char reason[] = "label 100%n is out of range";
    assert_ok(gpurt_taint(f->work, words(batch, 1, 1), reason));
    memset(reason, 'x', strlen(reason));
    assert_reads(f->reader, words(batch, 0, 1), 1);
    assert_fails(f->reader, batch, "label 100%n is out of range");
    assert_int_equal(failure_of(batch).cause, GPURT_ERROR_EXTERNAL);
    assert_skipped(add(f, f->work, words(batch, 1, 1), out, 1));
    assert_fails(f->reader, out, "label 100%n is out of range");
}

SCENARIO(t22_untaint_takes_back_the_bytes_of_a_skipped_update) {
    gpurt_handle weights = buffer_of(f, 1, 2), gradient = spoiled(f, buffer_of(f, 0, 0));
    assert_ok(increment(f, f->work, weights));
    assert_skipped(sum(f, f->work, weights, gradient, weights));
    assert_true(failure_of(weights).untouched);

    assert_ok(gpurt_untaint(f->work, weights, failure_of(gradient).id, 0));
    assert_reads(f->reader, weights, 2, 3);
    assert_fails(f->reader, gradient, REFUSAL);
}

SCENARIO(t22_untaint_leaves_other_failures_and_other_bytes) {
    gpurt_handle data = spoiled(f, buffer_of(f, 1, 2, 3));
    uint64_t refusal = failure_of(data).id;
    assert_ok(gpurt_taint(f->work, words(data, 1, 1), "another failure"));
    assert_ok(gpurt_untaint(f->work, words(data, 0, 2), refusal, 0));
    assert_reads(f->reader, words(data, 0, 1), 1);
    assert_fails(f->reader, words(data, 1, 1), "another failure");
    assert_fails(f->reader, words(data, 2, 1), REFUSAL);
}

static void fail_outside(void *user, gpurt_external_call *call) {
    (void)user;
    call->message = "the library said no";
}

SCENARIO(t22_touched_bytes_are_taken_back_only_by_force) {
    gpurt_handle data = buffer_of(f, 1, 2);
    assert_status(launch_outside(f->work, fail_outside, NULL, gpurt_inout(data)),
                  GPURT_ERROR_EXTERNAL);
    gpurt_failure failure = failure_of(data);
    assert_false(failure.untouched);
    assert_error(gpurt_untaint(f->work, data, failure.id, 0), GPURT_ERROR_INVALID_STATE, "FORCE");
    assert_int_equal(failure_of(data).id, failure.id);
    assert_ok(gpurt_untaint(f->work, data, failure.id, GPURT_UNTAINT_FORCE));
    assert_reads(f->reader, data, 1, 2);
}

SCENARIO(t22_touched_bytes_stay_touched_through_later_failures_until_overwritten) {
    gpurt_handle data = buffer_of(f, 1, 2);
    assert_status(launch_outside(f->work, fail_outside, NULL, gpurt_out(words(data, 1, 1))),
                  GPURT_ERROR_EXTERNAL);
    spoiled(f, data);
    assert_true(failure_of(words(data, 0, 1)).untouched);
    assert_false(failure_of(words(data, 1, 1)).untouched);
    assert_status(gpurt_untaint(f->work, data, failure_of(data).id, 0), GPURT_ERROR_INVALID_STATE);
    assert_fails(f->reader, words(data, 0, 1), REFUSAL);

    assert_ok(set(f, f->work, data, 5));
    assert_true(failure_of(spoiled(f, words(data, 1, 1))).untouched);
}

SCENARIO(t22_untouched_speaks_for_all_the_tainted_bytes_of_a_handle) {
    gpurt_handle data = buffer_of(f, 1, 2);
    assert_status(launch_outside(f->work, fail_outside, NULL, gpurt_out(words(data, 1, 1))),
                  GPURT_ERROR_EXTERNAL);
    assert_false(failure_of(spoiled(f, data)).untouched);
}

/* A launch that reaches both buffers through a table of addresses. */
static gpurt_status copy_by_address(fixture *f, gpurt_handle in, gpurt_handle out) {
    void *addresses[2];
    assert_ok(gpurt_address(in, &addresses[0]));
    assert_ok(gpurt_address(out, &addresses[1]));
    gpurt_handle table = buffer_from(f, addresses, sizeof addresses);
    gpurt_launch_desc desc = gpurt_launch_1d(2, 2);
    desc.indirect = (const gpurt_arg[]){gpurt_in(in), gpurt_out(out)};
    desc.indirect_count = 2;
    return launch_with(f->work, suite_kernel(f, "copy_by_address"), &desc, gpurt_in(table));
}

SCENARIO(t22_indirect_buffers_are_read_written_and_healed) {
    gpurt_handle in = buffer_of(f, 0, 1, 2), out = spoiled(f, buffer_of(f, 0, 0));
    assert_ok(copy_by_address(f, words(in, 1, 2), out));
    assert_reads(f->reader, out, 1, 2);
}

SCENARIO(t22_indirect_buffers_pass_on_taint) {
    gpurt_handle in = spoiled(f, buffer_of(f, 1, 2)), out = buffer_of(f, 0, 0);
    assert_skipped(copy_by_address(f, in, out));
    assert_fails(f->reader, out, REFUSAL);
}

typedef struct failure_log {
    int count;
    uint64_t id;
    bool names_the_refusal;
} failure_log;

static void log_failure(void *user, uint64_t id, const char *message) {
    failure_log *log = user;
    *log = (failure_log){log->count + 1, id, strstr(message, REFUSAL) != NULL};
}

SCENARIO(t22_on_failure_hears_of_each_root_failure_once) {
    static failure_log log;
    log = (failure_log){0};
    fixture_reopen(f, &(gpurt_client_desc){.on_failure = log_failure, .user = &log});
    gpurt_handle root = buffer_of(f, 1), heir = buffer_of(f, 2);
    refuse(f, f->work, gpurt_out(root));
    assert_skipped(add(f, f->work, root, heir, 1));
    assert_fails(f->reader, heir, REFUSAL);
    assert_ok(gpurt_client_sync(f->client));
    assert_int_equal(log.count, 1);
    assert_int_equal(log.id, failure_of(root).id);
    assert_true(log.names_the_refusal);

    assert_ok(gpurt_taint(f->work, heir, "a second failure"));
    assert_ok(gpurt_client_sync(f->client));
    assert_int_equal(log.count, 2);
    assert_int_equal(log.id, failure_of(heir).id);
    assert_false(log.names_the_refusal);
}

/* Foreign work that copies its first buffer to its second, and what was seen of it. */
typedef struct outside_copy {
    size_t size;
    bool succeeds;
    int runs, releases, runs_at_release;
    bool began_well;
    char message[32];
} outside_copy;

static void run_copy(void *user, gpurt_external_call *call) {
    outside_copy *copy = user;
    copy->runs++;
    copy->began_well = call->struct_size == sizeof *call && call->succeeded == 0 &&
                       (call->native_stream == NULL) == (backend_under_test() == ON_HOST);
    if (copy->succeeds)
        call->succeeded =
            native_copy(call->native_stream, call->addresses[1], call->addresses[0], copy->size);
    else if (copy->message[0] != '\0')
        call->message = copy->message;
}

static void release_copy(void *user) {
    outside_copy *copy = user;
    copy->releases++;
    copy->runs_at_release = copy->runs;
}

static gpurt_status launch_copy(gpurt_stream *stream, outside_copy *copy, gpurt_handle in,
                                gpurt_handle out) {
    gpurt_external_desc desc = {sizeof desc, "their_copy", run_copy, release_copy, copy};
    copy->size = out.size;
    return gpurt_launch_external(stream, &desc, LIST_OF(gpurt_arg, gpurt_in(in), gpurt_out(out)));
}

static void assert_ran_then_was_released(fixture *f, const outside_copy *copy, int runs) {
    assert_ok(gpurt_client_sync(f->client));
    assert_int_equal(copy->runs, runs);
    assert_int_equal(copy->releases, 1);
    assert_int_equal(copy->runs_at_release, runs);
    assert_true(runs == 0 || copy->began_well);
}

SCENARIO(t22_an_external_launch_that_succeeds_is_ordered_and_heals) {
    gpurt_handle in = buffer_of(f, 1, 2), out = spoiled(f, buffer_of(f, 0, 0));
    outside_copy copy = {.succeeds = true};
    gate *gate = settle_and_gate(f, f->reader);
    assert_ok(increment(f, f->reader, in));
    gate_open_soon(gate);
    assert_ok(launch_copy(f->work, &copy, in, out));
    assert_reads(f->reader, out, 2, 3);
    assert_ran_then_was_released(f, &copy, 1);
}

SCENARIO(t22_an_external_launch_that_fails_taints_its_outputs) {
    gpurt_handle in = buffer_of(f, 1), out = buffer_of(f, 0);
    outside_copy copy = {.message = "status 13"};
    assert_error(launch_copy(f->work, &copy, in, out), GPURT_ERROR_EXTERNAL, "status 13");
    memset(copy.message, 0, sizeof copy.message);
    assert_fails(f->reader, out, "status 13");
    assert_contains(gpurt_error_message(), "caused by `their_copy`");
    assert_int_equal(failure_of(out).cause, GPURT_ERROR_EXTERNAL);
    assert_reads(f->reader, in, 1);
    assert_ran_then_was_released(f, &copy, 1);
}

SCENARIO(t22_an_external_launch_that_says_nothing_has_failed) {
    gpurt_handle out = buffer_of(f, 0);
    outside_copy copy = {0};
    assert_refused(f, launch_copy(f->work, &copy, buffer_of(f, 1), out), GPURT_ERROR_EXTERNAL,
                   "their_copy", out);
    assert_ran_then_was_released(f, &copy, 1);
}

SCENARIO(t22_an_external_launch_on_tainted_input_is_skipped) {
    gpurt_handle out = buffer_of(f, 0);
    outside_copy copy = {.succeeds = true};
    assert_skipped(launch_copy(f->work, &copy, spoiled(f, buffer_of(f, 1)), out));
    assert_fails(f->reader, out, REFUSAL);
    assert_contains(gpurt_error_message(), "skipped `their_copy`");
    assert_true(failure_of(out).untouched);
    assert_ran_then_was_released(f, &copy, 0);
}

SCENARIO(t22_a_refused_external_launch_is_still_released) {
    gpurt_handle out = buffer_of(f, 0);
    outside_copy copy = {.succeeds = true};
    assert_refused(f, launch_copy(f->work, &copy, freed_buffer(f, 4), out),
                   GPURT_ERROR_INVALID_HANDLE, "freed", out);
    assert_ran_then_was_released(f, &copy, 0);
}

/* A callback's attempts to queue and to wait. They are judged after it has returned. */
typedef struct trespass {
    fixture *f;
    gpurt_handle in, out;
    int visits, allowed;
    gpurt_status check;
} trespass;

static void attempt_trespass(trespass *t) {
    if (t->visits++ > 0) return; /* A refusal here may itself be a failure to hear of. */
    fixture *f = t->f;
    int32_t value = 0;
    void *bytes = NULL;
    t->check = check_one(t->in);
    const gpurt_status attempts[] = {
        gpurt_read(f->work, t->in, &value, sizeof value),
        gpurt_map(t->in, GPURT_IN, &bytes),
        wait_one(t->in, GPURT_FOREVER),
        gpurt_stream_sync(f->work),
        gpurt_client_sync(f->client),
        gpurt_kernel_compile(suite_kernel(f, "set"), 0),
        gpurt_stream_create(f->client, NULL, &(gpurt_stream *){NULL}),
        set(f, f->work, t->out, 1),
        write_values(f->reader, t->out, 1),
        gpurt_copy(f->work, t->out, t->in),
        gpurt_fill(f->work, t->out, "x", 1),
        launch_outside(f->work, fail_outside, NULL, gpurt_out(t->out)),
    };
    for (size_t i = 0; i < COUNT_OF(attempts); i++)
        t->allowed += attempts[i] != GPURT_ERROR_INVALID_STATE;
}

static void trespass_on_failure(void *user, uint64_t id, const char *message) {
    (void)id, (void)message;
    attempt_trespass(user);
}

static void trespass_outside(void *user, gpurt_external_call *call) {
    attempt_trespass(user);
    call->succeeded = 1;
}

static trespass plan_trespass(fixture *f) {
    gpurt_handle in = new_pinned(f, sizeof(int32_t));
    assert_ok(set(f, f->work, in, 4));
    return (trespass){.f = f, .in = in, .out = buffer_of(f, 2)};
}

static void assert_trespass_refused(fixture *f, const trespass *t) {
    assert_ok(gpurt_client_sync(f->client));
    assert_true(t->visits > 0);
    assert_int_equal(t->allowed, 0);
    assert_ok(t->check);
    assert_reads(f->reader, t->in, 4);
    /* The callback may have ignored its statuses, so the read has to tell. */
    assert_fails(f->reader, t->out, "callback");
}

DEVICE_TEST(on_failure_may_not_queue_or_wait) {
    static trespass t;
    fixture_reopen(f, &(gpurt_client_desc){.on_failure = trespass_on_failure, .user = &t});
    t = plan_trespass(f);
    spoiled(f, buffer_of(f, 1));
    assert_trespass_refused(f, &t);
}

DEVICE_TEST(an_external_launch_may_not_queue_or_wait) {
    trespass t = plan_trespass(f);
    assert_ok(launch_outside(f->work, trespass_outside, &t, gpurt_in(t.in)));
    assert_trespass_refused(f, &t);
}
