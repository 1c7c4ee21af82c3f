/* Budgets, retries and falling back. The slow cases run under one seed. */
#include <math.h>

#include "double/double.h"
#include "rig.h"

enum { AN_HOUR_MS = 3600 * 1000, LAUNCH_FAILED = 719, LAUNCH_OUT_OF_RESOURCES = 701 };

static void assert_errors(gpurt_engine *engine, uint64_t timeouts, uint64_t faults,
                          uint64_t out_of_memory, uint64_t others) {
    gpurt_engine_summary summary = summary_of(engine);
    assert_int_equal(summary.timeouts, timeouts);
    assert_int_equal(summary.faults, faults);
    assert_int_equal(summary.out_of_memory, out_of_memory);
    assert_int_equal(summary.other_errors, others);
    assert_int_equal(summary.bytes_in_use, 0);
}

static void execute_slowly(fixture *f, uint32_t budget_ms, gpurt_status expected) {
    gpurt_engine *engine =
        new_engine(f, (gpurt_engine_desc){.budget_ms = budget_ms, .max_attempts = 1});
    assert_int_equal(execute_once(f, engine, SLOW, 0, expected).attempts, 1);
    gpurt_engine_destroy(engine);
}

TEST(c15_the_budget_reaches_the_launch_and_0_disables_it) {
    fixture *f = fixture_open(&(gpurt_client_desc){.budget_ms = 1});
    execute_slowly(f, 0, GPURT_OK);
    execute_slowly(f, AN_HOUR_MS, GPURT_OK);
    fixture_reopen(f, &(gpurt_client_desc){0});
    execute_slowly(f, 1, GPURT_ERROR_TIMEOUT);
    assert_contains(gpurt_error_message(), "budget of 1 ms");
    fixture_close(f);
}

DEVICE_TEST(c15_execution_ids_rise_from_0_in_each_engine) {
    for (int round = 0; round < 2; round++) {
        gpurt_engine *engine = new_engine(f, (gpurt_engine_desc){0});
        for (uint64_t id = 0; id < 3; id++) {
            assert_int_equal(execute_once(f, engine, ADD_ROW, FEW_ROWS, GPURT_OK).id, id);
        }
        gpurt_engine_destroy(engine);
    }
}

TEST(c17_timeouts_are_retried_up_to_the_limit_on_other_devices_first) {
    fixture *f = fixture_open(NULL);
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){.budget_ms = 1, .max_attempts = 4});
    gpurt_execution_info info = execute_once(f, engine, SLOW, 0, GPURT_ERROR_TIMEOUT);
    assert_int_equal(info.attempts, 4);
    assert_true(isnan(info.flops_per_second));
    for (uint32_t device = 0; device < DEVICES; device++) {
        assert_int_equal(health_of(engine, device).timeouts, device < 4);
    }
    assert_errors(engine, 4, 0, 0, 0);
    assert_true(summary_of(engine).recovery_rate == 0 && summary_of(engine).error_rate == 1);
    gpurt_engine_destroy(engine);
    fixture_close(f);
}

DEVICE_TEST(c17_out_of_memory_falls_back_and_is_never_retried_in_place) {
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){0});
    fragment(f, 0);
    gpurt_execution_info info = execute_once(f, engine, ADD_ROW, QUARTER_ROWS, GPURT_OK);
    assert_int_equal(info.attempts, 2);
    assert_int_equal(info.devices, 0x2);
    assert_errors(engine, 0, 0, 1, 0);
    assert_true(summary_of(engine).recovery_rate == 1 && summary_of(engine).error_rate == 0);

    gpurt_reservation *others = reserve(engine, ALL_DEVICES - 1, (size_t)(DEVICES - 1) * CAPACITY);
    info = execute_once(f, engine, ADD_ROW, QUARTER_ROWS, GPURT_ERROR_OUT_OF_MEMORY);
    assert_contains(gpurt_error_message(), "execution 1: attempt 1, on device 0: out of memory");
    assert_int_equal(info.attempts, 1);
    gpurt_reservation_destroy(others);
    assert_errors(engine, 0, 0, 2, 0);
    assert_true(summary_of(engine).recovery_rate == 0.5);
    assert_true(health_of(engine, 0).health == 1);
    gpurt_engine_destroy(engine);
}

DEVICE_TEST(c17_a_split_job_moves_off_the_device_that_failed_its_part) {
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){0});
    fragment(f, 1);
    gpurt_execution_info info = execute_once(f, engine, ADD_ROW, TOO_MANY_ROWS, GPURT_OK);
    assert_int_equal(info.attempts, 2);
    assert_int_equal(info.devices, 0x5);
    gpurt_engine_destroy(engine);
}

DEVICE_TEST(c17_with_recovery_off_there_is_one_attempt) {
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){.max_attempts = 1});
    fragment(f, 0);
    gpurt_execution_info info =
        execute_once(f, engine, ADD_ROW, QUARTER_ROWS, GPURT_ERROR_OUT_OF_MEMORY);
    assert_int_equal(info.attempts, 1);
    gpurt_engine_destroy(engine);
}

DEVICE_TEST(c17_an_error_in_the_arguments_says_which_and_is_not_retried) {
    gpurt_engine *engine = new_engine(f, (gpurt_engine_desc){0});
    const job good = new_job(f, engine, ADD_ROW, FEW_ROWS);
    job bad = good;
    bad.inputs[1].type.dtype = GPURT_DTYPE_I32;
    assert_error(execute(&bad), GPURT_ERROR_INVALID_ARGUMENT, "input 1 is i32[256]");
    assert_int_equal(bad.info.attempts, 1);
    bad = good;
    bad.output.type.dims[0] = 3;
    assert_error(execute(&bad), GPURT_ERROR_INVALID_ARGUMENT, "output 0 is f32[3,256]");
    bad = good;
    bad.inputs[0].data = NULL;
    assert_error(execute(&bad), GPURT_ERROR_INVALID_ARGUMENT, "input 0 is NULL");
    assert_error(gpurt_computation_execute(good.computation, good.inputs, 1, &good.output, 1, NULL),
                 GPURT_ERROR_INVALID_ARGUMENT, "1 inputs were given");
    assert_error(gpurt_computation_execute(good.computation, good.inputs, 2, NULL, 1, NULL),
                 GPURT_ERROR_INVALID_ARGUMENT, "`outputs` is NULL");
    assert_errors(engine, 0, 0, 0, 5);
    bad = good;
    bad.info.struct_size = 0;
    assert_error(execute(&bad), GPURT_ERROR_INVALID_ARGUMENT, "struct_size");
    assert_true(is_untouched(&good));
    assert_int_equal(stats_of(f).launches, 0);
    gpurt_computation_destroy(good.computation);
    gpurt_engine_destroy(engine);
}

DEVICE_TEST(c17_a_launch_that_the_driver_refuses_is_not_retried) {
    if (backend_under_test() != ON_DOUBLE) test_skip("needs a driver that can be made to fail");
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){0});
    DRIVER_FUNCTION(cuda_double_fail_call)("cuLaunchKernel", 1, LAUNCH_OUT_OF_RESOURCES);
    assert_int_equal(execute_once(f, engine, ADD_ROW, FEW_ROWS, GPURT_ERROR_LIMIT).attempts, 1);
    assert_errors(engine, 0, 0, 0, 1);
    gpurt_engine_destroy(engine);
}

DEVICE_TEST(c17_a_lost_device_falls_back_and_is_never_used_again) {
    if (backend_under_test() != ON_DOUBLE) test_skip("only a GPU can be lost");
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){.health_floor = -1});
    f->last_sync = GPURT_ERROR_DEVICE_LOST;
    DRIVER_FUNCTION(cuda_double_fail_call)("cuLaunchKernel", 1, LAUNCH_FAILED);
    gpurt_execution_info info = execute_once(f, engine, ADD_ROW, FEW_ROWS, GPURT_OK);
    assert_int_equal(info.attempts, 2);
    assert_int_equal(info.devices, 0x2);
    assert_errors(engine, 0, 1, 0, 0);
    gpurt_device_health lost = health_of(engine, 0);
    assert_true(lost.health == 0 && lost.faults == 1 && lost.free_bytes == 0);

    DRIVER_FUNCTION(cuda_double_inject_fault)(1, LAUNCH_FAILED, false);
    info = execute_once(f, engine, ADD_ROW, FEW_ROWS, GPURT_OK);
    assert_int_equal(info.attempts, 1);
    assert_int_equal(info.devices, 0x4);

    DRIVER_FUNCTION(cuda_double_inject_fault)(2, LAUNCH_FAILED, true);
    execute_once(f, engine, ADD_ROW, FEW_ROWS, GPURT_ERROR_DEVICE_LOST);
    assert_contains(gpurt_error_message(), "every device is lost");
    gpurt_engine_destroy(engine);
}
