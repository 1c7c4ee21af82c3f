/* Kernels built on the toolkit's own CUB. */
#include <math.h>
#include <stdlib.h>

#include "data.h"

#define KERNEL(name) kernel_in(f, "cub.cu", name)

static void check_reduce(fixture *f, const char *name, int threads, int count) {
    int tiles = divide_up(count, threads);
    const int32_t *in = random_ints(f, count, 1000000, count);
    struct {
        int32_t sum, most;
    } *expected = scratch(f, tiles * sizeof *expected);
    for (int i = 0; i < count; i++) {
        expected[i / threads].sum += in[i];
        if (i % threads == 0 || in[i] > expected[i / threads].most)
            expected[i / threads].most = in[i];
    }
    gpurt_handle out = output_like(f, expected, tiles);
    run_blocks(f, KERNEL(name), tiles, threads, gpurt_out(out), gpurt_in(upload(f, in, count)),
               gpurt_i32(count));
    assert_holds(f, out, expected);
}

DEVICE_TEST(cub_block_reduce_sums_full_and_partial_tiles_by_every_algorithm) {
    const int counts[] = {1, 33, 300, 421};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        check_reduce(f, "reduce_raking", 128, counts[i]);
        check_reduce(f, "reduce_commutative", 96, counts[i]);
        check_reduce(f, "reduce_by_warps", 100, counts[i]);
    }
}

DEVICE_TEST(cub_block_reduce_sums_doubles_in_a_three_dimensional_block) {
    const float *in = random_floats(f, 256, 1, 1);
    double expected = 0; /* Exact in any order: the inputs are multiples of 2^-23. */
    for (int i = 0; i < 256; i++) expected += in[i];
    gpurt_handle out = output_like(f, &expected, 1);
    run_grid(f, KERNEL("reduce_doubles"), grid_of((gpurt_dim3){1, 1, 1}, (gpurt_dim3){16, 4, 2}),
             gpurt_out(out), gpurt_in(upload(f, in, 256)));
    assert_holds(f, out, &expected);
}

static void check_scan(fixture *f, const char *name, int threads, int count) {
    const int32_t *in = random_ints(f, count, 1000, count);
    int32_t *expected = new_array(f, int32_t, count);
    for (int i = 1; i < count; i++) expected[i] = expected[i - 1] + in[i - 1];
    gpurt_handle out = output_like(f, expected, count);
    run_blocks(f, KERNEL(name), 1, threads, gpurt_out(out), gpurt_in(upload(f, in, count)),
               gpurt_i32(count));
    assert_holds(f, out, expected);
}

DEVICE_TEST(cub_block_scan_carries_a_total_over_tiles_by_every_algorithm) {
    const int counts[] = {5, 1153};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        check_scan(f, "scan_raking", 128, counts[i]);
        check_scan(f, "scan_memoized", 70, counts[i]);
        check_scan(f, "scan_by_warps", 96, counts[i]);
    }
}

DEVICE_TEST(cub_block_scan_keeps_the_order_of_an_operator_that_does_not_commute) {
    enum { THREADS = 80 };
    struct {
        uint32_t scale, shift;
    } maps[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        maps[i].scale = 2 * i + 3;
        maps[i].shift = i * i;
    }
    gpurt_handle buffer = upload(f, maps, THREADS);
    run_blocks(f, KERNEL("scan_maps"), 1, THREADS, gpurt_inout(buffer));
    for (int i = 1; i < THREADS; i++) {
        maps[i].shift += maps[i].scale * maps[i - 1].shift;
        maps[i].scale *= maps[i - 1].scale;
    }
    assert_holds(f, buffer, maps);
}

static void sort_each_tile(int32_t *keys, int count, int tile) {
    for (int first = 0; first < count; first += tile)
        qsort(keys + first, smaller(tile, count - first), sizeof *keys, compare_ints);
}

static void check_sort(fixture *f, const char *name, int threads, int tile, int count) {
    int32_t *keys = random_ints(f, count, INT32_MAX, count);
    keys[0] = INT32_MAX;
    keys[1] = INT32_MIN;
    gpurt_handle buffer = upload(f, keys, count);
    run_blocks(f, KERNEL(name), divide_up(count, tile), threads, gpurt_inout(buffer),
               gpurt_i32(count));
    sort_each_tile(keys, count, tile);
    assert_holds(f, buffer, keys);
}

DEVICE_TEST(cub_radix_sort_orders_signed_keys_in_full_and_partial_tiles) {
    check_sort(f, "sort_four_bits", 128, 512, 1100);
    check_sort(f, "sort_three_bits", 40, 120, 257);
}

/* Where a stable sort by ascending key puts element `i`. */
static int stable_place(const double *keys, int count, int i) {
    int place = 0;
    for (int j = 0; j < count; j++) place += keys[j] < keys[i] || (keys[j] == keys[i] && j < i);
    return place;
}

DEVICE_TEST(cub_radix_sort_of_float_keys_and_values_is_stable) {
    enum { COUNT = 128 };
    float *in = random_floats(f, COUNT, 9, 2);
    for (int i = 0; i < COUNT; i++) in[i] = floorf(in[i]) + 0.5F;
    in[7] = -INFINITY;
    in[90] = INFINITY;
    double keys[COUNT];
    int32_t expected[COUNT];
    for (int i = 0; i < COUNT; i++) keys[i] = -in[i];
    for (int i = 0; i < COUNT; i++) expected[stable_place(keys, COUNT, i)] = i;
    gpurt_handle order = output_like(f, expected, COUNT);
    run_blocks(f, KERNEL("rank_floats_descending"), 1, 64, gpurt_out(order),
               gpurt_in(upload(f, in, COUNT)));
    assert_holds(f, order, expected);
}

DEVICE_TEST(cub_radix_sort_of_64_bit_keys_looks_only_at_the_bits_asked_for) {
    enum { COUNT = 64, FIRST_BIT = 29, BITS = 7 };
    uint64_t in[COUNT], expected[COUNT];
    double keys[COUNT];
    for (int i = 0; i < COUNT; i++) {
        in[i] = (i + 1) * 0x9e3779b97f4a7c15U;
        keys[i] = (double)(in[i] >> FIRST_BIT & ((1 << BITS) - 1));
    }
    for (int i = 0; i < COUNT; i++) expected[stable_place(keys, COUNT, i)] = in[i];
    gpurt_handle buffer = upload(f, in, COUNT);
    run_blocks(f, KERNEL("sort_by_bits"), 1, 32, gpurt_inout(buffer), gpurt_i32(FIRST_BIT),
               gpurt_i32(FIRST_BIT + BITS));
    assert_holds(f, buffer, expected);
}

DEVICE_TEST(cub_block_histogram_counts_bytes) {
    uint8_t in[256];
    uint32_t expected[32] = {0};
    for (int i = 0; i < 256; i++) {
        in[i] = i * i % 29;
        expected[in[i]]++;
    }
    gpurt_handle bins = output_like(f, expected, 32);
    run_blocks(f, KERNEL("count_by_sorting"), 1, 64, gpurt_overwrite(bins),
               gpurt_in(upload(f, in, 256)));
    assert_holds(f, bins, expected);
}

static void check_warps(fixture *f, const char *name, int lanes, int threads) {
    const int32_t *in = random_ints(f, threads, 1000, lanes);
    struct {
        int32_t inclusive, exclusive, total;
    } *expected = scratch(f, threads * sizeof *expected);
    for (int i = 0; i < threads; i++) {
        expected[i].exclusive = i % lanes == 0 ? 0 : expected[i - 1].inclusive;
        expected[i].inclusive = expected[i].exclusive + in[i];
    }
    for (int i = 0; i < threads; i++)
        expected[i].total = expected[i - i % lanes + lanes - 1].inclusive;
    gpurt_handle out = output_like(f, expected, threads);
    run_blocks(f, KERNEL(name), 1, threads, gpurt_out(out), gpurt_in(upload(f, in, threads)));
    assert_holds(f, out, expected);
}

DEVICE_TEST(cub_warp_reduce_scan_and_broadcast_work_in_logical_warps_of_any_size) {
    check_warps(f, "warps_of_32", 32, 64);
    check_warps(f, "warps_of_8", 8, 40);
    check_warps(f, "warp_of_7", 7, 7);
}

DEVICE_TEST(cub_warp_reduce_sums_segments) {
    const uint32_t heads = 0x80410c09;
    const int32_t *in = random_ints(f, 32, 1000, 3);
    int32_t expected[32] = {0};
    for (int lane = 0, head = 0; lane < 32; lane++) {
        if (heads >> lane & 1) head = lane;
        expected[head] += in[lane];
    }
    gpurt_handle out = output_like(f, expected, 32);
    run_blocks(f, KERNEL("sum_segments"), 1, 32, gpurt_out(out), gpurt_in(upload(f, in, 32)),
               gpurt_u32(heads));
    assert_holds(f, out, expected);
}

DEVICE_TEST(cub_warp_merge_sort_orders_each_half_warp) {
    enum { COUNT = 64 * 3 };
    int32_t *keys = random_ints(f, COUNT, 50, 4);
    gpurt_handle buffer = upload(f, keys, COUNT);
    run_blocks(f, KERNEL("merge_sort_in_half_warps"), 1, 64, gpurt_inout(buffer));
    sort_each_tile(keys, COUNT, 16 * 3);
    assert_holds(f, buffer, keys);
}
