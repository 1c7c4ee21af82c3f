/* Living in an application that uses CUDA itself. */
#include "fixture.h"

static device_queue *wrap(void *stream, int32_t expected_priority) {
    device_queue *queue = NULL;
    int32_t priority = 99;
    assert_ok(rig.ops->queue_wrap(rig.gpus[0].device, stream, &queue, &priority, &rig.error));
    assert_int_equal(priority, expected_priority);
    assert_ptr_equal(queue->native, stream);
    return queue;
}

static CUstream begin_capture(unsigned flags) {
    CUstream stream = NULL;
    assert_int_equal(cuStreamCreate(&stream, flags), CUDA_SUCCESS);
    assert_int_equal(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    return stream;
}

static void expect_capture_to_end_well(CUstream stream) {
    CUgraph graph = NULL;
    assert_int_equal(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
    assert_int_equal(cuGraphDestroy(graph), CUDA_SUCCESS);
    assert_int_equal(cuStreamDestroy(stream), CUDA_SUCCESS);
}

TEST(the_applications_context_and_capture_survive) {
    rig_reset();
    CUcontext context = application_enter(1), current = NULL;
    CUstream capturing = begin_capture(CU_STREAM_DEFAULT);

    assert_ok(rig_try_open());
    device_queue *first = new_queue(0), *second = new_queue(1);
    device_pointer word = new_word(0), copy = new_word(1);
    submit(first, upload_of(word, &(uint32_t){4}, 4));
    kernel_params params = {word.address, 2};
    follow(second, first, submit(first, launch_of(rig.gpus[0].append, &params, 60000)));
    assert_ok(wait_for(second, submit(second, copy_of(copy, word, 4))));
    assert_int_equal(read_word(copy), 42);
    rig_abandon();

    assert_int_equal(cuCtxGetCurrent(&current), CUDA_SUCCESS);
    assert_ptr_equal(current, context);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    assert_int_equal(cuThreadExchangeStreamCaptureMode(&mode), CUDA_SUCCESS);
    assert_int_equal(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    expect_capture_to_end_well(capturing);
    application_leave(1);
    assert_int_equal(cuda_double_abandoned(), 0);
}

TEST(the_next_number_covers_the_applications_work_on_a_stream) {
    rig_open();
    application_enter(0);
    int32_t urgent = rig.gpus[0].device->most_urgent;
    CUstream own = NULL;
    assert_int_equal(cuStreamCreateWithPriority(&own, CU_STREAM_NON_BLOCKING, urgent),
                     CUDA_SUCCESS);
    device_queue *queues[] = {wrap(NULL, 0), wrap(own, urgent), new_queue(0)};
    device_pointer word = new_word(0);
    for (uint32_t i = 0; i < COUNT_OF(queues); i++) {
        assert_int_equal(cuMemsetD32Async(word.address, i + 1, 1, queues[i]->native), CUDA_SUCCESS);
        assert_ok(wait_for(queues[i], submit(queues[i], (work){.kind = WORK_NONE})));
        assert_int_equal(read_word(word), i + 1);
        rig.ops->queue_destroy(queues[i]);
    }
    assert_int_equal(cuStreamDestroy(own), CUDA_SUCCESS);
    application_leave(0);
    rig_close();
}

static void expect_wrap_refused(void *stream, const char *words) {
    device_queue *queue;
    int32_t priority;
    assert_status(rig.ops->queue_wrap(rig.gpus[0].device, stream, &queue, &priority, &rig.error),
                  GPURT_ERROR_INVALID_ARGUMENT);
    assert_contains(error_text(&rig.error), words);
}

TEST(the_per_thread_stream_and_another_gpus_stream_cannot_be_wrapped) {
    rig_open();
    expect_wrap_refused(CU_STREAM_PER_THREAD, "per-thread");
    expect_wrap_refused(new_queue(1)->native, "primary context of cuda:0");
    rig_close();
}

TEST(a_wrapped_stream_is_left_alone_while_it_is_captured) {
    for (int legacy = 0; legacy < 2; legacy++) {
        rig_open();
        application_enter(0);
        CUstream stream = NULL;
        assert_int_equal(cuStreamCreate(&stream, CU_STREAM_DEFAULT), CUDA_SUCCESS);
        device_queue *queue = wrap(legacy ? NULL : stream, 0), *other = new_queue(0);
        device_pointer word = new_word(0), other_word = new_word(0);
        uint64_t before = append(queue, word, 3);
        cuda_double_hold(other->native);
        uint64_t pending = append(other, other_word, 0);

        assert_int_equal(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
        assert_false(rig.ops->follow(queue, rig.sequence + 1, other, pending));
        assert_status(try_submit(queue, fill_of(word, 4, "", 1)), GPURT_ERROR_INVALID_STATE);
        rig.ops->mark(queue);
        assert_ok(wait_for(queue, before));
        assert_ok(wait_for(queue, rig.sequence));
        assert_int_equal(read_word(word), 3);
        expect_capture_to_end_well(stream);

        cuda_double_release(other->native);
        assert_ok(wait_for(other, pending));
        application_leave(0);
        rig_close();
    }
}
