/* printf and assert in kernels. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "data.h"

#define KERNEL(name) kernel_in(f, "diagnostics.cu", name)

/* What reaches standard output by the time the launch has been waited for. */
static const char *printed_by(fixture *f, gpurt_kernel *kernel, gpurt_launch_desc desc,
                              const gpurt_arg *args, size_t count) {
    enum { ROOM = 8192 };
    char *text = scratch(f, ROOM);
    FILE *capture = tmpfile();
    assert_non_null(capture);
    fflush(stdout);
    int original = dup(STDOUT_FILENO);
    dup2(fileno(capture), STDOUT_FILENO);
    gpurt_status status = gpurt_launch(f->work, kernel, &desc, args, count);
    if (status == GPURT_OK) status = gpurt_stream_sync(f->work);
    fflush(stdout);
    dup2(original, STDOUT_FILENO);
    close(original);

    ssize_t size = pread(fileno(capture), text, ROOM - 1, 0);
    fclose(capture);
    assert_ok(status);
    assert_true(size > 0);
    return text;
}

DEVICE_TEST(printf_formats_every_kind_of_argument) {
    const char *text = printed_by(
        f, KERNEL("print_formats"), gpurt_launch_1d(1, 1),
        LIST_OF(gpurt_arg, gpurt_out(buffer_of(f, 0)), gpurt_i64(-5000000000), gpurt_f32(0.3125F)));
    assert_string_equal(text, "-7|   42|ff  |k|-5000000000|0.312|+1.23e+03|text| below|100%\n"
                              "no arguments\n");
}

DEVICE_TEST(printf_keeps_the_lines_of_different_threads_whole) {
    enum { BLOCKS = 8, THREADS = 40, COUNT = BLOCKS * THREADS };
    const char *text =
        printed_by(f, KERNEL("print_from_odd_threads"), gpurt_launch_1d(COUNT, THREADS),
                   LIST_OF(gpurt_arg, gpurt_out(buffer_of(f, 0))));
    size_t length = 0;
    for (int i = 1; i < COUNT; i += 2) {
        char line[64];
        length +=
            snprintf(line, sizeof line, "<block %d, thread %02d>\n", i / THREADS, i % THREADS);
        assert_contains(text, line);
    }
    assert_int_equal(strlen(text), length);
}

DEVICE_TEST(an_assert_that_holds_changes_nothing) {
    gpurt_handle out = buffer_filled(f, 4, -1);
    run_blocks(f, KERNEL("halve_evens"), 2, 2, gpurt_out(out), gpurt_in(buffer_of(f, 2, -4, 0, 8)));
    assert_reads(f->reader, out, 1, -2, 0, 4);
}
