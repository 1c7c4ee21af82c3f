/* Kernels built on cooperative groups and libcu++. */
#include <complex.h>
#include <stdlib.h>

#include "data.h"
#include "group_view.h"

#define KERNEL(name) kernel_in(f, "libraries.cu", name)

/* A group is the threads of one tile whose values agree in the bits of `label`. */
static group_view expected_view(const int32_t *in, int thread, int tile, int label) {
    group_view view = {.least = INT32_MAX};
    for (int first = thread - thread % tile, i = first; i < first + tile; i++) {
        if (((in[i] ^ in[thread]) & label) != 0) continue;
        if (i == thread) {
            view.rank = view.size;
            view.exclusive = view.sum;
            view.inclusive = view.sum + in[i];
        }
        view.size++;
        view.sum += in[i];
        view.least = smaller(view.least, in[i]);
        view.bits ^= in[i];
        view.last = in[i];
        view.any_large |= in[i] > GROUP_LARGE;
    }
    return view;
}

static void check_groups(fixture *f, const char *name, int tile, int label) {
    enum { BLOCKS = 2, THREADS = 128, COUNT = BLOCKS * THREADS };
    const int32_t *in = random_ints(f, COUNT, 1000, tile + label);
    group_view expected[COUNT];
    for (int i = 0; i < COUNT; i++) expected[i] = expected_view(in, i, tile, label);
    gpurt_handle out = output_like(f, expected, COUNT);
    run_blocks(f, KERNEL(name), BLOCKS, THREADS, gpurt_out(out), gpurt_in(upload(f, in, COUNT)));
    assert_holds(f, out, expected);
}

DEVICE_TEST(cooperative_tiles_within_a_warp_reduce_scan_and_shuffle) {
    check_groups(f, "tiles_of_4", 4, 0);
    check_groups(f, "tiles_of_32", 32, 0);
}

/* Here the warps of a tile wait for each other by spinning on shared memory. */
DEVICE_TEST(cooperative_tiles_of_several_warps_reduce_scan_and_shuffle) {
    check_groups(f, "tiles_of_64", 64, 0);
}

DEVICE_TEST(cooperative_partitions_by_value_reduce_scan_and_shuffle) {
    check_groups(f, "split_by_parity", 32, 1);
    check_groups(f, "split_by_low_bits", 32, 7);
}

DEVICE_TEST(coalesced_groups_compact_an_array_without_loss) {
    enum { COUNT = 1000 };
    const int32_t *in = random_ints(f, COUNT, 1000, 5);
    int32_t expected[COUNT], positives = 0;
    for (int i = 0; i < COUNT; i++)
        if (in[i] > 0) expected[positives++] = in[i];
    gpurt_handle kept = output_like(f, expected, positives), kept_count = buffer_of(f, 0);
    run_blocks(f, KERNEL("keep_positives"), divide_up(COUNT, 75), 75, gpurt_out(kept),
               gpurt_inout(kept_count), gpurt_in(upload(f, in, COUNT)), gpurt_i32(COUNT));
    assert_reads(f->reader, kept_count, positives);
    int32_t *actual = read_back(f, kept);
    qsort(actual, positives, sizeof *actual, compare_ints);
    qsort(expected, positives, sizeof *expected, compare_ints);
    assert_memory_equal(actual, expected, kept.size);
}

DEVICE_TEST(a_cooperative_async_copy_has_arrived_after_its_wait) {
    const int32_t *in = random_ints(f, 128, 1000, 6);
    int32_t expected[128];
    for (int i = 0; i < 128; i++) expected[i] = in[127 - i];
    gpurt_handle out = output_like(f, expected, 128);
    run_blocks(f, KERNEL("reverse_by_async_copy"), 1, 128, gpurt_out(out),
               gpurt_in(upload(f, in, 128)));
    assert_holds(f, out, expected);
}

DEVICE_TEST(libcudacxx_containers_and_bit_functions_work) {
    gpurt_handle in = buffer_of(f, -9, -2, 4, 1, 0, 7, 5, 6, -256), out = junk_buffer(f, in.size);
    run_blocks(f, KERNEL("describe_triples"), 1, 3, gpurt_out(out), gpurt_in(in));
    assert_reads(f->reader, out, 1, -2, 31, -1, INT32_MIN, 1, 2, -256, 24);
}

DEVICE_TEST(libcudacxx_complex_numbers_match_those_of_c) {
    enum { THREADS = 50, PARTS = 2 * THREADS };
    const float *in = random_floats(f, PARTS, 1, 7);
    double expected[PARTS];
    for (int i = 0; i < PARTS; i += 2) {
        double complex z = in[i] + in[i + 1] * I, result = cexp(z) / (z * z - (3 - 2 * I));
        expected[i] = creal(result);
        expected[i + 1] = cimag(result);
    }
    gpurt_handle z = upload(f, in, PARTS);
    run_blocks(f, KERNEL("complex_maths"), 1, THREADS, gpurt_inout(z));
    assert_close(f, z, expected, 2e-6);
}

DEVICE_TEST(libcudacxx_atomics_lose_no_update_across_blocks) {
    enum { BLOCKS = 12, THREADS = 50, COUNT = BLOCKS * THREADS };
    const int32_t *in = random_ints(f, COUNT, 1000000, 8);
    int64_t expected[] = {0, INT64_MIN, 0};
    gpurt_handle totals = upload(f, expected, 3);
    run_blocks(f, KERNEL("tally"), BLOCKS, THREADS, gpurt_inout(totals),
               gpurt_in(upload(f, in, COUNT)));
    for (int i = 0; i < COUNT; i++) {
        expected[0] += in[i];
        if (in[i] > expected[1]) expected[1] = in[i];
        expected[2] += (int64_t)in[i] * in[i];
    }
    assert_holds(f, totals, expected);
}
