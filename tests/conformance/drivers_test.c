/* Which devices a client gets from drivers in states that only the double can stage. */
#include "conformance/process.h"
#include "conformance/steps.h"

TEST(the_default_is_every_gpu) {
    if (!in_child()) {
        run_child("GPURT_DEVICES=", "CUDA_DOUBLE_DEVICES=3");
        return;
    }
    assert_devices(NULL, GPURT_BACKEND_CUDA, 3);
    assert_devices("cuda:2,host,cuda:0", GPURT_BACKEND_CUDA, 3);
    assert_unavailable("cuda:3", "cuda:3");
}

TEST(the_link_stub_counts_as_no_driver) {
    if (!in_child()) {
        run_child("GPURT_DEVICES=", "CUDA_DOUBLE_MODE=stub");
        return;
    }
    assert_devices(NULL, GPURT_BACKEND_HOST, 1);
    assert_unavailable("cuda", "stub");
}

TEST(a_broken_driver_is_an_error_and_no_reason_to_use_the_cpu) {
    if (!in_child()) {
        run_child("GPURT_DEVICES=", "CUDA_DOUBLE_MODE=mismatch");
        run_child("GPURT_DEVICES=", "CUDA_DOUBLE_MODE=not-ready");
        run_child("GPURT_DEVICES=", "CUDA_DOUBLE_MODE=busy");
        return;
    }
    assert_unavailable(NULL, "CUDA_ERROR_");
    assert_devices("host", GPURT_BACKEND_HOST, 1);
}
