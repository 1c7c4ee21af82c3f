/* The controls, the settings, and the life of the process. */
#include "fixture.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(calls_are_counted_from_the_start_of_the_process) {
    restart_with(NULL, NULL);
    int count;
    FAILS(cuDeviceGetCount(&count), NOT_INITIALIZED);
    assert_false(cuda_double_init_was_called());
    assert_int_equal(cuda_double_calls(NULL), 1);

    start(1);
    assert_true(cuda_double_init_was_called());
    join(new_stream(), new_stream());
    assert_int_equal(cuda_double_calls("cuStreamCreate"), 2);
    assert_int_equal(cuda_double_queueing_calls(), 2);
    VIOLATES(cuda_double_calls("cuStreamCraete"), "no call named");
}

TEST(resources_are_counted_until_they_are_released_or_abandoned) {
    start(1);
    CUdeviceptr block = new_block(0);
    new_block(0);
    new_pinned(0);
    new_event(0);
    new_stream();
    OK(cuMemsetD8(block, 0, 1));
    OK(cuCtxSynchronize());
    OK(cuMemFree(block));
    cuda_double_resources live = cuda_double_live();
    cuda_double_resources expected = {.context_references = 2,
                                      .streams = 1,
                                      .events = 1,
                                      .device_allocations = 1,
                                      .device_bytes = BLOCK_BYTES,
                                      .pinned_allocations = 1,
                                      .pinned_bytes = BLOCK_BYTES};
    assert_memory_equal(&live, &expected, sizeof live);

    OK(cuDevicePrimaryCtxRelease(0));
    assert_int_equal(cuda_double_abandoned(), 4);
    assert_int_equal(cuda_double_live().device_bytes, 0);
    VIOLATES(cuDevicePrimaryCtxRelease(0), "one release too many");
}

TEST(a_chosen_call_fails_once_and_does_nothing) {
    start(1);
    CUdeviceptr block;
    cuda_double_fail_call(NULL, 2, CUDA_ERROR_UNKNOWN);
    OK(cuMemAlloc(&block, 4));
    OK(cuMemFree(block));
    FAILS(cuMemAlloc(&block, 4), UNKNOWN);
    assert_int_equal(cuda_double_live().device_allocations, 0);
    assert_false(cuda_double_cancel_failure());

    cuda_double_fail_call("cuMemFree", 1, CUDA_ERROR_DEINITIALIZED);
    OK(cuMemAlloc(&block, 4));
    FAILS(cuMemFree(block), DEINITIALIZED);
    cuda_double_fail_call("cuMemFree", 1, CUDA_ERROR_DEINITIALIZED);
    assert_true(cuda_double_cancel_failure());
    OK(cuMemFree(block));
}

TEST(an_injected_fault_spares_or_poisons_the_other_devices) {
    for (int poison = 0; poison < 2; poison++) {
        start(1);
        CUdeviceptr block = new_block(0);
        int *pinned = new_pinned(0);
        OK(cuMemsetD32((uintptr_t)pinned, 1, 1));
        cuda_double_inject_fault(0, CUDA_ERROR_ECC_UNCORRECTABLE, poison);
        FAILS(cuCtxSynchronize(), ECC_UNCORRECTABLE);
        FAILS(cuMemFree(block), ECC_UNCORRECTABLE);
        assert_int_equal(*pinned, 0);
        OK(cuCtxSetCurrent(contexts[1]));
        assert_int_equal(cuCtxSynchronize(), poison ? CUDA_ERROR_ECC_UNCORRECTABLE : CUDA_SUCCESS);
    }
}

TEST(a_reset_keeps_the_handle_and_the_references) {
    start(1);
    CUdeviceptr block = new_block(0);
    CUcontext again;
    OK(cuDevicePrimaryCtxReset(0));
    FAILS(cuCtxSynchronize(), CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    assert_ptr_equal(again, contexts[0]);
    assert_int_equal(cuda_double_live().context_references, 3);
    VIOLATES(cuMemsetD8(block, 0, 1), "no live allocation");
}

TEST(the_driver_can_be_broken_in_each_known_way) {
    int version = -1;
    CUcontext context;
    restart_with("CUDA_DOUBLE_MODE", "stub");
    FAILS(cuDriverGetVersion(&version), STUB_LIBRARY);
    assert_int_equal(version, -1);
    restart_with("CUDA_DOUBLE_MODE", "no-device");
    FAILS(cuInit(0), NO_DEVICE);
    restart_with("CUDA_DOUBLE_MODE", "mismatch");
    FAILS(cuInit(0), SYSTEM_DRIVER_MISMATCH);
    restart_with("CUDA_DOUBLE_MODE", "busy");
    OK(cuInit(0));
    FAILS(cuDevicePrimaryCtxRetain(&context, 0), DEVICE_UNAVAILABLE);
}

TEST(the_devices_follow_the_settings) {
    int count, priority;
    CUdeviceptr block;
    restart_with("CUDA_DOUBLE_DEVICES", "0");
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    assert_int_equal(count, 0);
    start_with("CUDA_DOUBLE_PEER", "0");
    FAILS(cuCtxEnablePeerAccess(contexts[1], 0), PEER_ACCESS_UNSUPPORTED);
    start_with("CUDA_DOUBLE_MEMORY", "1000");
    OK(cuMemAlloc(&block, 1000));
    FAILS(cuMemAlloc(&block, 1), OUT_OF_MEMORY);

    for (int i = 0; i < 2; i++) {
        CUstream stream;
        OK(cuCtxSetCurrent(contexts[i]));
        OK(cuStreamCreateWithPriority(&stream, 0, -100));
        OK(cuStreamGetPriority(stream, &priority));
        assert_int_equal(priority, i == 0 ? -5 : -2);
    }
}

TEST(only_the_plural_pointer_query_accepts_unknown_memory) {
    start(1);
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned type;
    size_t size;
    void *answers[] = {&type, &size};
    OK(cuPointerGetAttributes(2, asked, answers, new_block(0) + 8));
    assert_int_equal(type, CU_MEMORYTYPE_DEVICE);
    assert_int_equal(size, BLOCK_BYTES);
    OK(cuPointerGetAttributes(2, asked, answers, (uintptr_t)&type));
    assert_int_equal(type + size, 0);
    FAILS(cuPointerGetAttribute(&type, asked[0], (uintptr_t)&type), INVALID_VALUE);
}

static int status_of_child(int (*body)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) exit(body());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int init_again(void) {
    return (int)cuInit(0);
}

TEST(a_forked_child_can_use_cuda_only_if_its_parent_had_not) {
    restart_with(NULL, NULL);
    OK(status_of_child(init_again));
    start(1);
    FAILS(status_of_child(init_again), NOT_INITIALIZED);
}

static int break_a_rule(void) {
    cuInit(0);
    cuCtxPopCurrent(NULL);
    return 0;
}

static int break_a_rule_and_own_up(void) {
    char text[80];
    return break_a_rule() + !cuda_double_take_violation(text, sizeof text);
}

TEST(an_untaken_violation_fails_the_process) {
    restart_with(NULL, NULL);
    assert_int_equal(status_of_child(break_a_rule), CUDA_DOUBLE_EXIT_STATUS);
    assert_int_equal(status_of_child(break_a_rule_and_own_up), 0);
}
