/* Destroying in any order, sharing among threads, and bad arguments. */
#include <math.h>
#include <pthread.h>

#include "rig.h"

#define assert_invalid(call, text) assert_error(call, GPURT_ERROR_INVALID_ARGUMENT, text)

DEVICE_TEST(a_computation_and_a_reservation_outlive_their_engine) {
    gpurt_engine *engine = new_engine(f, (gpurt_engine_desc){0});
    job work = new_job(f, engine, ADD_ROW, FEW_ROWS);
    gpurt_reservation *reservation = reserve(engine, 0x1, 64);
    gpurt_engine_destroy(engine);
    assert_ok(execute(&work));
    assert_true(has_added_row(&work));
    gpurt_computation_destroy(work.computation);
    assert_int_equal(stats_of(f).bytes_in_use, 64);
    gpurt_reservation_destroy(reservation);
}

DEVICE_TEST(an_engine_that_outlives_its_client_refuses_work_even_beside_a_new_client) {
    fixture *first = fixture_open(NULL);
    gpurt_engine *engine = new_engine(first, (gpurt_engine_desc){0});
    job work = new_job(f, engine, ADD_ROW, FEW_ROWS);
    gpurt_reservation *reservation = reserve(engine, 0x1, 64), *another = NULL;
    assert_ok(execute(&work));
    fixture_abandon(first);
    fixture *second = fixture_open(NULL);

    uint64_t devices = 0;
    gpurt_computation_info info = {.struct_size = sizeof info};
    assert_error(execute(&work), GPURT_ERROR_INVALID_STATE, "destroyed");
    assert_status(gpurt_computation_get_info(work.computation, 0, &info),
                  GPURT_ERROR_INVALID_STATE);
    assert_status(gpurt_engine_place(engine, 1, &devices), GPURT_ERROR_INVALID_STATE);
    assert_status(gpurt_reservation_create(engine, 0x1, 1, &another), GPURT_ERROR_INVALID_STATE);
    assert_int_equal(summary_of(engine).executions, 2);
    gpurt_reservation_destroy(reservation);
    gpurt_engine_destroy(engine);
    gpurt_computation_destroy(work.computation);
    fixture_close(second);
}

enum { THREADS = 8, ROUNDS = 20 };

static void *execute_many(void *work) {
    for (int i = 0; i < ROUNDS; i++) {
        if (execute(work) != GPURT_OK || !has_added_row(work)) return NULL;
    }
    return work;
}

DEVICE_TEST(threads_share_an_engine_and_its_programs) {
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){.sample_every = 1});
    job jobs[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        jobs[i] = new_job(f, engine, ADD_ROW, FEW_ROWS);
        assert_int_equal(pthread_create(&threads[i], NULL, execute_many, &jobs[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        void *result = NULL;
        assert_int_equal(pthread_join(threads[i], &result), 0);
        assert_non_null(result);
        gpurt_computation_destroy(jobs[i].computation);
    }
    bool is_seen[THREADS * ROUNDS] = {0};
    gpurt_execution_info sample = {.struct_size = sizeof sample};
    for (size_t i = 0; i < COUNT_OF(is_seen); i++) {
        assert_ok(gpurt_engine_take_sample(engine, &sample));
        assert_true(sample.id < COUNT_OF(is_seen) && !is_seen[sample.id]);
        is_seen[sample.id] = true;
    }
    for (uint32_t i = 0; i < DEVICES; i++) assert_int_equal(health_of(engine, i).load, 0);
    assert_int_equal(summary_of(engine).bytes_in_use, 0);
    gpurt_engine_destroy(engine);
}

static void assert_null_results_are_refused(gpurt_engine *engine) {
    assert_invalid(gpurt_computation_create(engine, NULL, NULL, 0, 0, NULL), "NULL");
    assert_invalid(gpurt_engine_get_health(engine, 0, NULL), "NULL");
    assert_invalid(gpurt_engine_measure_link(engine, 0, 0, NULL), "NULL");
    assert_invalid(gpurt_engine_place(engine, 1, NULL), "NULL");
    assert_invalid(gpurt_reservation_create(engine, 0x1, 1, NULL), "NULL");
    assert_invalid(gpurt_engine_get_summary(engine, NULL), "NULL");
    assert_invalid(gpurt_engine_take_sample(engine, NULL), "NULL");
    assert_invalid(gpurt_engine_take_memory_event(engine, NULL), "NULL");
    assert_invalid(gpurt_engine_get_peak_region(engine, 0, NULL), "NULL");
}

DEVICE_TEST(an_engine_refuses_bad_settings_and_nulls) {
    gpurt_engine *engine = NULL;
    gpurt_engine_desc desc = {.struct_size = sizeof desc, .health_floor = NAN};
    assert_invalid(gpurt_engine_create(f->client, &desc, &engine), "health_floor");
    desc = (gpurt_engine_desc){.struct_size = sizeof desc, .policy = 2};
    assert_invalid(gpurt_engine_create(f->client, &desc, &engine), "policy");
    assert_invalid(gpurt_engine_create(f->client, &(gpurt_engine_desc){0}, &engine), "struct_size");
    assert_invalid(gpurt_engine_create(NULL, NULL, &engine), "the client is NULL");
    assert_invalid(gpurt_engine_create(f->client, NULL, NULL), "NULL");

    assert_ok(gpurt_engine_create(f->client, NULL, &engine));
    assert_null_results_are_refused(engine);
    assert_null_results_are_refused(NULL);
    assert_invalid(gpurt_computation_execute(NULL, NULL, 0, NULL, 0, NULL), "NULL");
    assert_invalid(gpurt_computation_get_info(NULL, 0, NULL), "NULL");
    gpurt_engine_destroy(engine);
    gpurt_engine_destroy(NULL);
    gpurt_computation_destroy(NULL);
    gpurt_reservation_destroy(NULL);
}
