/* Divergence, barriers and device calls. */
#include <stdlib.h>

#include "data.h"
#include "wander.h"

#define KERNEL(name) kernel_in(f, "control.cu", name)

DEVICE_TEST(every_thread_of_a_three_dimensional_grid_knows_its_place_and_lane) {
    enum { THREADS = 5 * 3 * 4, COUNT = 2 * 3 * 4 * THREADS };
    int32_t expected[COUNT];
    for (int i = 0; i < COUNT; i++) expected[i] = i * 32 + i % THREADS % 32;
    gpurt_handle out = output_like(f, expected, COUNT);
    run_grid(f, KERNEL("place_in_grid"), grid_of((gpurt_dim3){2, 3, 4}, (gpurt_dim3){5, 3, 4}),
             gpurt_out(out));
    assert_holds(f, out, expected);
}

DEVICE_TEST(divergent_threads_each_follow_their_own_path) {
    enum { COUNT = 1000 };
    uint32_t expected[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) expected[i] = wander(i);
    gpurt_handle out = output_like(f, expected, COUNT);
    run_blocks(f, KERNEL("diverge"), 3, 70, gpurt_out(out), gpurt_i32(COUNT));
    assert_holds(f, out, expected);
}

DEVICE_TEST(blocks_loop_over_barriers_for_as_long_as_their_own_data_needs) {
    enum { BLOCKS = 4, THREADS = 75, COUNT = BLOCKS * THREADS };
    int32_t *values = random_ints(f, COUNT, 1000, 1);
    qsort(values, THREADS, sizeof *values, compare_ints);
    gpurt_handle buffer = upload(f, values, COUNT);
    gpurt_launch_desc desc = gpurt_launch_1d(COUNT, THREADS);
    desc.shared_bytes = THREADS * sizeof *values;
    run_grid(f, KERNEL("sort_until_still"), desc, gpurt_inout(buffer));
    for (int first = 0; first < COUNT; first += THREADS)
        qsort(values + first, THREADS, sizeof *values, compare_ints);
    assert_holds(f, buffer, values);
}

DEVICE_TEST(barriers_count_and_combine_the_votes_of_the_largest_block) {
    const int votes[] = {0, 1, 700, 1024};
    for (size_t i = 0; i < COUNT_OF(votes); i++) {
        gpurt_handle out = buffer_filled(f, 3, -1);
        run_blocks(f, KERNEL("vote_at_barriers"), 1, 1024, gpurt_out(out), gpurt_i32(votes[i]));
        assert_reads(f->reader, out, votes[i], votes[i] == 1024, votes[i] > 0);
    }
}

DEVICE_TEST(a_barrier_does_not_wait_for_threads_that_have_returned) {
    enum { COUNT = 45 };
    const int32_t *in = random_ints(f, COUNT, 1000, 2);
    int32_t expected[COUNT];
    for (int i = 0; i < COUNT; i++) expected[COUNT - 1 - i] = in[i];
    gpurt_handle values = upload(f, in, COUNT);
    run_blocks(f, KERNEL("reverse_after_early_exit"), 1, 128, gpurt_inout(values),
               gpurt_i32(COUNT));
    assert_holds(f, values, expected);
}

DEVICE_TEST(named_barriers_pass_work_between_warps) {
    int32_t expected[32];
    for (int lane = 0; lane < 32; lane++) expected[lane] = (1 + 2 + 3 + 4) * (31 - lane);
    gpurt_handle out = output_like(f, expected, 32);
    run_blocks(f, KERNEL("produce_and_consume"), 1, 64, gpurt_out(out), gpurt_i32(4));
    assert_holds(f, out, expected);
}

static int sum_of_frames(int first, int depth) {
    int total = 0;
    for (int level = 1; depth > 0; depth--, level++) {
        first += depth;
        total += depth % 2 ? level : first;
    }
    return total + first;
}

DEVICE_TEST(recursion_gives_each_call_its_own_frame) {
    enum { THREADS = 45 };
    const int32_t fibonacci[] = {0, 1, 1, 2, 3, 5, 8, 13, 21};
    int32_t expected[THREADS][2];
    for (int t = 0; t < THREADS; t++) {
        expected[t][0] = fibonacci[t % 9];
        expected[t][1] = sum_of_frames(t, t % 5);
    }
    gpurt_handle out = output_like(f, expected, THREADS);
    run_blocks(f, KERNEL("recurse"), 1, THREADS, gpurt_out(out));
    assert_holds(f, out, expected);
}

DEVICE_TEST(function_pointers_and_virtual_calls_may_differ_by_lane) {
    enum { THREADS = 40 };
    int32_t expected[THREADS][2];
    for (int t = 0; t < THREADS; t++) {
        expected[t][0] = (int32_t[]){t + 7, t - 7, t * 7}[t % 3];
        expected[t][1] = t % 2 ? t * (t + 1) / 2 : t * t;
    }
    gpurt_handle out = output_like(f, expected, THREADS);
    run_blocks(f, KERNEL("call_indirectly"), 1, THREADS, gpurt_out(out));
    assert_holds(f, out, expected);
}

DEVICE_TEST(barriers_work_inside_called_and_recursive_functions) {
    enum { BLOCKS = 3, THREADS = 100, COUNT = BLOCKS * THREADS, LEVELS = 4 };
    const int32_t *in = random_ints(f, COUNT, 1000, 3);
    int32_t expected[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const int32_t *block = in + (i - i % THREADS);
        expected[i] = block[(i + 50) % THREADS];
        for (int j = 1; j < 1 << LEVELS; j++) expected[i] += block[(i + j) % THREADS];
    }
    gpurt_handle values = upload(f, in, COUNT);
    run_blocks(f, KERNEL("barriers_in_callees"), BLOCKS, THREADS, gpurt_inout(values),
               gpurt_i32(LEVELS));
    assert_holds(f, values, expected);
}
