/* Each allocation of libgpurt_compute's fails in turn. AddressSanitizer finds any leak. */
#include "rig.h"
#include "support/scarce_heap.h"

/* Makes everything anew, but uses the tensors of `work`. */
static gpurt_status tour(gpurt_client *client, job work) {
    gpurt_engine_desc desc = {.struct_size = sizeof desc, .sample_every = 1};
    gpurt_engine *engine = NULL;
    gpurt_builder *builder = NULL;
    gpurt_reservation *reservation = NULL;
    work.computation = NULL;
    gpurt_status status = gpurt_engine_create(client, &desc, &engine);
    if (status == GPURT_OK) status = gpurt_reservation_create(engine, 0x18, 64, &reservation);
    if (status == GPURT_OK) status = gpurt_builder_create(&builder);
    if (status == GPURT_OK) {
        gpurt_value sum = build(builder, ADD_ROW, work.inputs);
        status = gpurt_computation_create(engine, builder, &sum, 1, 0, &work.computation);
    }
    if (status == GPURT_OK) status = execute(&work);
    gpurt_computation_destroy(work.computation);
    gpurt_builder_destroy(builder);
    gpurt_reservation_destroy(reservation);
    gpurt_engine_destroy(engine);
    return status;
}

DEVICE_TEST(a_split_job_is_right_or_untouched_whichever_allocation_fails) {
    gpurt_engine *engine = open_engine(f, (gpurt_engine_desc){0});
    job work = new_job(f, engine, ADD_ROW, TOO_MANY_ROWS);
    float *output = work.output.data;
    uint64_t nth = 0, left = 0;
    while (left == 0) {
        for (size_t i = 0; i < (size_t)TOO_MANY_ROWS * COLUMNS; i++) output[i] = UNTOUCHED;
        heap_countdown = ++nth;
        gpurt_status status = tour(f->client, work);
        left = atomic_exchange(&heap_countdown, 0);
        if (status != GPURT_OK && left == 0) {
            assert_status(status, GPURT_ERROR_OUT_OF_MEMORY);
            assert_true(is_untouched(&work));
        } else {
            assert_ok(status);
            assert_true(has_added_row(&work));
        }
        assert_int_equal(stats_of(f).bytes_in_use, 0);
    }
    assert_true(nth > 20);
    gpurt_computation_destroy(work.computation);
    gpurt_engine_destroy(engine);
}
