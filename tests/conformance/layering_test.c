/* What a library that is built on gpurt needs of it. */
#include <string.h>

#include "harness/harness.h"

DEVICE_TEST(a_library_can_set_the_threads_message) {
    char text[] = "100% full";
    assert_int_equal(gpurt_set_error_message(GPURT_ERROR_LIMIT, text), GPURT_ERROR_LIMIT);
    text[0] = '2';
    assert_ok(gpurt_set_error_message(GPURT_OK, "not a failure"));
    assert_error(gpurt_set_error_message(GPURT_TAINTED, gpurt_error_message()), GPURT_TAINTED,
                 "100% full");
    assert_error(gpurt_set_error_message(GPURT_ERROR_FAULT, NULL), GPURT_ERROR_FAULT, "FAULT");
    assert_ptr_equal(gpurt_stream_client(f->work), f->client);
    assert_null(gpurt_stream_client(NULL));
}

DEVICE_TEST(a_librarys_refusal_taints_its_outputs_and_leaves_them_untouched) {
    gpurt_handle in = buffer_of(f, 1), out = buffer_of(f, 2), next = buffer_of(f, 3);
    assert_error(gpurt_refuse(f->work, "gemm", GPURT_ERROR_LIMIT, "too wide",
                              LIST_OF(gpurt_arg, gpurt_in(in), gpurt_out(out))),
                 GPURT_ERROR_LIMIT, "too wide");
    assert_reads(f->reader, in, 1);
    assert_fails(f->reader, out, "`gemm`");
    assert_int_equal(failure_of(out).cause, GPURT_ERROR_LIMIT);
    assert_true(failure_of(out).untouched);

    assert_error(gpurt_refuse(f->work, NULL, GPURT_OK, NULL, LIST_OF(gpurt_arg, gpurt_out(next))),
                 GPURT_ERROR_INVALID_ARGUMENT, "must be a GPURT_ERROR");
    assert_fails(f->reader, next, "must be a GPURT_ERROR");
}

DEVICE_TEST(a_kernel_shows_the_code_that_its_device_runs) {
    gpurt_kernel_desc desc = {.source = "__global__ void idle() { int forgotten; }",
                              .name = "idle"};
    gpurt_kernel_info info = {.struct_size = sizeof info};
    assert_ok(gpurt_kernel_get_info(new_kernel(f, desc), 0, &info));
    assert_non_null(memmem(info.code, info.code_bytes, "idle", 4));
    bool is_cubin = memcmp(info.code, "\177ELF", 4) == 0;
    if (backend_under_test() != ON_GPU)
        assert_int_equal(is_cubin, backend_under_test() == ON_DOUBLE);
}
