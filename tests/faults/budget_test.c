/* Budgets, as every backend keeps them. */
#include "faults/steps.h"

/* A generous bound: the kernels here would otherwise never end. */
enum { ON_TIME_MS = 60000, AN_HOUR_MS = 3600 * 1000 };

static void assert_times_out(fixture *f, uint32_t launch_budget_ms, const char *text) {
    gpurt_handle out = buffer_of(f, 0), next = buffer_of(f, 0);
    dial told = new_dial(f);
    assert_ok(store_when_told(f, f->work, out, told, launch_budget_ms));
    assert_error(wait_one(out, ON_TIME_MS), GPURT_TAINTED, text);
    assert_failure(f, out, "caused by `store_when_told`", GPURT_ERROR_TIMEOUT, 0);
    assert_false(failure_of(out).untouched);
    assert_skipped(gpurt_copy(f->work, next, out));
    assert_failure(f, next, text, GPURT_ERROR_TIMEOUT, 1);

    atomic_store(told.value, 9);
    await_recovery(f);
    assert_fails(f->reader, out, text);
}

static void assert_takes_its_time(fixture *f, uint32_t launch_budget_ms) {
    gpurt_handle out = buffer_of(f, 0);
    dial told = new_dial(f);
    assert_ok(store_when_told(f, f->work, out, told, launch_budget_ms));
    assert_held(out);
    atomic_store(told.value, 9);
    assert_reads(f->reader, out, 9);
    assert_int_equal(stats_of(f).failed, 0);
}

DEVICE_TEST(f03_a_kernel_over_its_budget_fails_its_outputs_with_timeout) {
    assert_times_out(f, 2, "budget of 2 ms");
}

DEVICE_TEST(f03_with_no_budget_or_an_ample_one_nothing_fires) {
    assert_takes_its_time(f, 0);
    assert_takes_its_time(f, AN_HOUR_MS);
}

DEVICE_TEST(f03_the_clients_budget_serves_launches_that_set_none) {
    fixture_reopen(f, &(gpurt_client_desc){.budget_ms = 3});
    assert_takes_its_time(f, GPURT_FOREVER);
    assert_takes_its_time(f, AN_HOUR_MS);
    assert_times_out(f, 0, "budget of 3 ms");
}
