/* For the host device alone: on CUDA a failed assert loses the device. */
#include "data.h"

DEVICE_TEST(a_failed_assert_taints_the_output_and_quotes_its_source) {
    gpurt_kernel *halve = kernel_in(f, "diagnostics.cu", "halve_evens");
    gpurt_handle in = buffer_of(f, 2, 4, 7, 8), out = buffer_filled(f, 4, -1);
    run_blocks(f, halve, 2, 2, gpurt_out(out), gpurt_in(in));
    assert_fails(f->reader, out, "in[i] % 2 == 0");
    assert_fails(f->reader, out, "diagnostics.cu");
    assert_int_equal(failure_of(out).cause, GPURT_ERROR_FAULT);
    assert_reads(f->reader, in, 2, 4, 7, 8);

    run_blocks(f, halve, 2, 2, gpurt_out(out), gpurt_in(buffer_filled(f, 4, 6)));
    assert_reads_all(f->reader, out, 3);
}
