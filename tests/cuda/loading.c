/* Machines on which CUDA does not start. A start that succeeds is for good, so none does here. */
#include <cuda.h>
#include <stdlib.h>

#include "cuda/cuda_backend.h"
#include "double/double.h"
#include "support/runner.h"

static void expect_no_gpus(const char *variable, const char *value, gpurt_status status,
                           const char *words) {
    setenv(variable, value, 1);
    cuda_double_restart();
    uint32_t count = 7;
    error_info error = {0};
    assert_int_equal(cuda_count_devices(&count, &error), status);
    assert_int_equal(count, 0);
    assert_contains(error_text(&error), words);
    error_clear(&error);
    unsetenv(variable);
}

TEST(a_machine_without_a_gpu_has_none_and_says_why) {
    expect_no_gpus("CUDA_DOUBLE_MODE", "no-device", GPURT_OK, "CUDA_VISIBLE_DEVICES");
    expect_no_gpus("CUDA_DOUBLE_MODE", "stub", GPURT_OK, "link stub");
}

TEST(a_broken_driver_is_an_error_that_names_its_code) {
    expect_no_gpus("CUDA_DOUBLE_MODE", "mismatch", GPURT_ERROR_UNAVAILABLE,
                   "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH");
    expect_no_gpus("CUDA_DOUBLE_MODE", "not-ready", GPURT_ERROR_UNAVAILABLE,
                   "CUDA_ERROR_SYSTEM_NOT_READY");
}

TEST(a_driver_older_than_cuda_12_is_an_error_that_says_so) {
    expect_no_gpus("CUDA_DOUBLE_VERSION", "11080", GPURT_ERROR_UNAVAILABLE, "CUDA 12.0 or later");
}
