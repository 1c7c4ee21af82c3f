/* Warp intrinsics, in whole, partial and divergent warps. */
#include "data.h"
#include "warp_results.h"

#define KERNEL(name) kernel_in(f, "warp.cu", name)

enum { LANES = 32 };

typedef struct warp {
    const int32_t *values; /* By lane. */
    uint32_t mask;
    int width;
} warp;

static void expect_votes(const warp *w, int lane, uint32_t *out) {
    uint32_t odd = 0, large = 0, small = 0, tiny = 0, alike = 0;
    for (int i = 0; i < LANES; i++) {
        uint32_t bit = w->mask & 1U << i;
        if (bit == 0) continue;
        if (w->values[i] & 1) odd |= bit;
        if (w->values[i] > 900) large |= bit;
        if (w->values[i] < 900) small |= bit;
        if (w->values[i] <= -900) tiny |= bit;
        if (((w->values[i] ^ w->values[lane]) & 3) == 0) alike |= bit;
    }
    out[WARP_BALLOT] = odd;
    out[WARP_ANY] = large != 0;
    out[WARP_ALL] = small == w->mask;
    out[WARP_UNIFORM] = tiny == 0 || tiny == w->mask;
    out[WARP_MATCH_ANY] = out[WARP_MATCH_ANY_WIDE] = alike;
    out[WARP_MATCH_ALL] = large == 0 || large == w->mask ? w->mask : UINT32_MAX;
}

static void expect_reductions(const warp *w, uint32_t *out) {
    out[WARP_REDUCE_MIN] = INT32_MAX;
    out[WARP_REDUCE_AND] = UINT32_MAX;
    for (int i = 0; i < LANES; i++) {
        if ((w->mask >> i & 1) == 0) continue;
        uint32_t value = w->values[i];
        out[WARP_REDUCE_ADD] += value;
        out[WARP_REDUCE_MIN] = smaller((int32_t)out[WARP_REDUCE_MIN], w->values[i]);
        if (value > out[WARP_REDUCE_MAX_UNSIGNED]) out[WARP_REDUCE_MAX_UNSIGNED] = value;
        out[WARP_REDUCE_AND] &= value | 0x155;
        out[WARP_REDUCE_OR] |= value & 0x155;
        out[WARP_REDUCE_XOR] ^= value;
    }
}

/* The lane whose value a result copies, or -1. */
static int source_lane(const warp *w, int lane, warp_result result) {
    int first = lane - lane % w->width, end = first + w->width;
    switch (result) {
    case WARP_SHUFFLE: return first + (lane * 5 + 3) % w->width;
    case WARP_SHUFFLE_WIDE: return __builtin_ctz(w->mask);
    case WARP_SHUFFLE_UP: return lane - 3 >= first ? lane - 3 : lane;
    case WARP_SHUFFLE_DOWN: return lane + 2 < end ? lane + 2 : lane;
    case WARP_SHUFFLE_XOR: return (lane ^ 9) < end ? lane ^ 9 : lane;
    case WARP_SHARED_EXCHANGE: return 31 - __builtin_clz(w->mask);
    default: return -1;
    }
}

static void check_lane(const warp *w, int lane, const uint32_t *actual, int results) {
    uint32_t expected[WARP_RESULTS] = {0};
    expect_votes(w, lane, expected);
    expect_reductions(w, expected);
    for (int result = 0; result < results; result++) {
        int source = source_lane(w, lane, result);
        if (source >= 0 && (w->mask >> source & 1) == 0) continue; /* Undefined. */
        if (source >= 0) expected[result] = w->values[source];
        if (actual[result] != expected[result])
            fail_msg("result %d of lane %d (mask %#x, width %d) is %#x, but should be %#x", result,
                     lane, w->mask, w->width, actual[result], expected[result]);
    }
}

static void check_intrinsics(fixture *f, gpurt_dim3 block, uint32_t lanes, int width) {
    int threads = (int)(block.x * block.y);
    int results = device_info_of(f, 0).arch >= 80 ? WARP_RESULTS : WARP_REDUCE_ADD;
    const int32_t *in = random_ints(f, threads, 1000, lanes + width);
    gpurt_handle out = junk_buffer(f, threads * sizeof(uint32_t[WARP_RESULTS]));
    run_grid(f, KERNEL("use_every_intrinsic"), grid_of((gpurt_dim3){1, 1, 1}, block),
             gpurt_inout(out), gpurt_in(upload(f, in, threads)), gpurt_u32(lanes),
             gpurt_i32(width));
    uint32_t(*actual)[WARP_RESULTS] = read_back(f, out);
    for (int first = 0; first < threads; first += LANES) {
        warp w = {in + first, lanes & UINT32_MAX >> (LANES - smaller(LANES, threads - first)),
                  width};
        for (int lane = 0; lane < LANES; lane++)
            if (w.mask >> lane & 1) check_lane(&w, lane, actual[first + lane], results);
    }
}

DEVICE_TEST(warp_intrinsics_work_in_whole_warps_at_every_width) {
    for (int width = 1; width <= LANES; width *= 2)
        check_intrinsics(f, (gpurt_dim3){128, 1, 1}, UINT32_MAX, width);
}

DEVICE_TEST(warp_intrinsics_work_in_the_partial_warp_that_ends_a_block) {
    const gpurt_dim3 blocks[] = {{1, 1, 1}, {7, 1, 1}, {33, 1, 1}, {95, 1, 1}, {5, 9, 1}};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) check_intrinsics(f, blocks[i], UINT32_MAX, LANES);
}

DEVICE_TEST(warp_intrinsics_involve_only_the_lanes_of_their_mask) {
    const uint32_t masks[] = {0x80000000, 0xffff0000, 0xaaaaaaaa, 0x7d3c96e5};
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        check_intrinsics(f, (gpurt_dim3){77, 1, 1}, masks[i], LANES);
        check_intrinsics(f, (gpurt_dim3){77, 1, 1}, masks[i], 8);
    }
}

DEVICE_TEST(lanes_in_different_branches_meet_in_one_shuffle) {
    int32_t odd[LANES / 2], even[LANES / 2];
    for (int i = 0; i < LANES / 2; i++) {
        odd[i] = 4 * i * i;
        even[i] = -(101 + 2 * i);
    }
    gpurt_handle odd_out = junk_buffer(f, sizeof odd), even_out = junk_buffer(f, sizeof even);
    run_blocks(f, KERNEL("swap_across_branches"), 1, LANES, gpurt_out(odd_out),
               gpurt_out(even_out));
    assert_holds(f, odd_out, odd);
    assert_holds(f, even_out, even);
}

DEVICE_TEST(a_ballot_in_a_loop_follows_the_lanes_that_remain) {
    int32_t rounds[LANES], expected[LANES] = {0};
    for (int i = 0; i < LANES; i++) rounds[i] = i * 7 % 11;
    for (int i = 0; i < LANES; i++)
        for (int j = 0; j < LANES; j++) expected[i] += smaller(rounds[i], rounds[j]);
    gpurt_handle out = output_like(f, expected, LANES);
    run_blocks(f, KERNEL("count_survivors"), 1, LANES, gpurt_out(out),
               gpurt_in(upload(f, rounds, LANES)));
    assert_holds(f, out, expected);
}

DEVICE_TEST(the_active_mask_holds_the_caller_and_no_lane_from_another_branch) {
    enum { THREADS = 20 };
    const uint32_t lanes = 0xfff69c35, possible = lanes & ((1U << THREADS) - 1);
    gpurt_handle out = buffer_filled(f, THREADS, 0);
    run_blocks(f, KERNEL("active_lanes"), 1, THREADS, gpurt_inout(out), gpurt_u32(lanes));
    const uint32_t *masks = read_back(f, out);
    for (int lane = 0; lane < THREADS; lane++) {
        assert_int_equal(masks[lane] >> lane & 1, lanes >> lane & 1);
        assert_int_equal(masks[lane] & ~possible, 0);
    }
}
