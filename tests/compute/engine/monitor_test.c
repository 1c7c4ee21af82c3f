/* The cache, the summary, samples and the memory profile. */
#include <math.h>

#include "rig.h"

DEVICE_TEST(c04_the_hit_rate_is_0_after_a_miss_and_a_half_after_a_second_run) {
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){0});
    assert_true(summary_of(engine).cache_hit_rate == 0);
    execute_once(f, engine, ADD_ROW, FEW_ROWS, GPURT_OK);
    assert_true(summary_of(engine).cache_hit_rate == 0);
    gpurt_stats first = stats_of(f);
    execute_once(f, engine, ADD_ROW, FEW_ROWS, GPURT_OK);
    assert_true(summary_of(engine).cache_hit_rate == 0.5);
    assert_int_equal(stats_of(f).compiles + stats_of(f).cache_hits,
                     first.compiles + first.cache_hits);
    gpurt_engine_destroy(engine);
}

static bool is_cached(fixture *f, gpurt_engine *engine, size_t rows) {
    double before = summary_of(engine).cache_hit_rate;
    gpurt_computation_destroy(new_job(f, engine, ADD_ROW, rows).computation);
    return summary_of(engine).cache_hit_rate > before;
}

DEVICE_TEST(c04_the_cache_keeps_what_is_in_use_and_the_latest_64_besides) {
    gpurt_engine *engine = new_engine(f, (gpurt_engine_desc){0});
    job kept = new_job(f, engine, ADD_ROW, 100);
    for (size_t rows = 1; rows <= 64; rows++) assert_false(is_cached(f, engine, rows));
    assert_true(is_cached(f, engine, 1));
    assert_false(is_cached(f, engine, 65));
    assert_true(is_cached(f, engine, 1));
    assert_false(is_cached(f, engine, 2));
    assert_true(is_cached(f, engine, 100));
    gpurt_computation_destroy(kept.computation);
    gpurt_engine_destroy(engine);
}

static double estimate_for(fixture *f, gpurt_engine *engine, size_t rows) {
    gpurt_computation *computation = new_job(f, engine, ADD_ROW, rows).computation;
    gpurt_computation_info info = {.struct_size = sizeof info};
    assert_ok(gpurt_computation_get_info(computation, 0, &info));
    gpurt_computation_destroy(computation);
    return info.estimated_ms;
}

DEVICE_TEST(c07_rates_are_measured_once_and_an_estimate_without_them_is_unknown) {
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){0});
    gpurt_reservation *all = reserve(engine, 0x1, CAPACITY);
    assert_true(isnan(estimate_for(f, engine, FEW_ROWS)));
    gpurt_reservation_destroy(all);
    double small = estimate_for(f, engine, FEW_ROWS);
    uint64_t launches = stats_of(f).launches;
    assert_true(small > 0 && launches > 0);
    assert_true(estimate_for(f, engine, QUARTER_ROWS) > small);
    assert_int_equal(stats_of(f).launches, launches);
    gpurt_engine_destroy(engine);
}

DEVICE_TEST(c13_eight_executions_leave_no_memory_in_use_and_are_all_recorded) {
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){.policy = GPURT_POLICY_ROUND_ROBIN});
    double total_ms = 0;
    for (unsigned i = 0; i < 8; i++) {
        gpurt_execution_info info = execute_once(f, engine, ADD_ROW, FEW_ROWS, GPURT_OK);
        assert_int_equal(info.devices, 1U << i % DEVICES);
        total_ms += info.elapsed_ms;
    }
    gpurt_engine_summary summary = summary_of(engine);
    assert_int_equal(summary.executions, 8);
    assert_true(summary.error_rate == 0);
    assert_true(summary.mean_ms > 0 && summary.mean_ms == total_ms / 8);
    assert_int_equal(summary.bytes_in_use, 0);
    assert_int_equal(stats_of(f).bytes_in_use, 0);
    gpurt_engine_destroy(engine);
}

static void assert_event(gpurt_memory_event event, uint64_t region, uint32_t device, size_t bytes,
                         bool released) {
    assert_int_equal(event.region, region);
    assert_int_equal(event.device, device);
    assert_int_equal(event.size, bytes);
    assert_int_equal(event.released, released);
}

static gpurt_memory_event next_event(gpurt_engine *engine) {
    gpurt_memory_event event = {.struct_size = sizeof event};
    assert_ok(gpurt_engine_take_memory_event(engine, &event));
    return event;
}

DEVICE_TEST(c14_the_profile_has_matching_events_a_peak_and_its_regions) {
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){0});
    gpurt_memory_event event = {.struct_size = sizeof event};
    assert_status(gpurt_engine_get_peak_region(engine, 0, &event), GPURT_NOT_READY);
    gpurt_reservation_destroy(reserve(engine, 0x2, 100));
    gpurt_reservation *held = reserve(engine, 0x4, 200);
    size_t used = execute_once(f, engine, ADD_ROW, FEW_ROWS, GPURT_OK).memory_bytes;
    assert_int_equal(used, sizeof(float) * COLUMNS * (2 * FEW_ROWS + 1));
    gpurt_reservation_destroy(held);
    gpurt_reservation_destroy(reserve(engine, 0x2, 300));

    assert_event(next_event(engine), 1, 1, 100, false);
    assert_event(next_event(engine), 1, 1, 100, true);
    assert_event(next_event(engine), 2, 2, 200, false);
    gpurt_memory_event taken = next_event(engine), given_back = next_event(engine);
    assert_event(taken, 3, 0, used, false);
    assert_event(given_back, 3, 0, used, true);
    assert_true(taken.time_ms > 0 && given_back.time_ms > taken.time_ms);
    assert_event(next_event(engine), 2, 2, 200, true);
    assert_event(next_event(engine), 4, 1, 300, false);
    assert_event(next_event(engine), 4, 1, 300, true);
    assert_status(gpurt_engine_take_memory_event(engine, &event), GPURT_NOT_READY);

    assert_int_equal(summary_of(engine).peak_bytes_in_use, 200 + used);
    assert_ok(gpurt_engine_get_peak_region(engine, 0, &event));
    assert_event(event, 2, 2, 200, false);
    assert_ok(gpurt_engine_get_peak_region(engine, 1, &event));
    assert_event(event, 3, 0, used, false);
    assert_status(gpurt_engine_get_peak_region(engine, 2, &event), GPURT_NOT_READY);
    gpurt_engine_destroy(engine);
}

DEVICE_TEST(c14_the_profile_keeps_the_latest_4096_events) {
    gpurt_engine *engine = new_engine(f, (gpurt_engine_desc){0});
    for (int i = 0; i < 2050; i++) gpurt_reservation_destroy(reserve(engine, 0x1, 8));
    for (unsigned i = 0; i < 4096; i++) assert_event(next_event(engine), 3 + i / 2, 0, 8, i % 2);
    gpurt_memory_event event = {.struct_size = sizeof event};
    assert_status(gpurt_engine_take_memory_event(engine, &event), GPURT_NOT_READY);
    gpurt_engine_destroy(engine);
}

static void assert_samples(fixture *f, uint32_t every, uint64_t expected) {
    gpurt_engine *engine = new_engine(f, (gpurt_engine_desc){.sample_every = every});
    job work = new_job(f, engine, ADD_ROW, FEW_ROWS);
    for (int i = 0; i < 7; i++) {
        assert_ok(
            gpurt_computation_execute(work.computation, work.inputs, 2, &work.output, 1, NULL));
    }
    gpurt_execution_info sample = {.struct_size = sizeof sample};
    for (uint64_t i = 0; i < expected; i++) {
        assert_ok(gpurt_engine_take_sample(engine, &sample));
        assert_int_equal(sample.id, i * every);
        assert_int_equal(sample.devices, 0x1);
        assert_int_equal(sample.memory_bytes, summary_of(engine).peak_bytes_in_use);
        assert_true(sample.device_use > 0 && sample.device_use <= 1);
        double flops = sample.flops_per_second * sample.elapsed_ms / 1000;
        assert_int_equal(lround(flops), FEW_ROWS * COLUMNS);
    }
    assert_status(gpurt_engine_take_sample(engine, &sample), GPURT_NOT_READY);
    assert_int_equal(summary_of(engine).executions, 7);
    assert_true(summary_of(engine).mean_ms > 0);
    gpurt_computation_destroy(work.computation);
    gpurt_engine_destroy(engine);
}

DEVICE_TEST(c16_samples_are_kept_on_request_thinned_and_taken_without_losing_the_summary) {
    assert_samples(f, 0, 0);
    assert_samples(f, 1, 7);
    assert_samples(f, 3, 3);
}
