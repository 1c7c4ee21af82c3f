#include "warp_results.h"

// The threads of each warp that exist and are in `lanes` take part. Shuffles work in segments
// of `width` lanes.
__global__ void use_every_intrinsic(int *results, const int *in, unsigned lanes, int width) {
    __shared__ int posted[128];
    int thread = threadIdx.y * blockDim.x + threadIdx.x, lane = thread % warpSize;
    int existing = min(warpSize, int(blockDim.x * blockDim.y) - (thread - lane));
    unsigned mask = lanes & ~0u >> (warpSize - existing);
    if (!(mask >> lane & 1)) return;

    int value = in[thread], *out = results + thread * WARP_RESULTS, all_match;
    out[WARP_BALLOT] = __ballot_sync(mask, value & 1);
    out[WARP_ANY] = __any_sync(mask, value > 900) != 0;
    out[WARP_ALL] = __all_sync(mask, value < 900) != 0;
    out[WARP_UNIFORM] = __uni_sync(mask, value > -900) != 0;
    out[WARP_MATCH_ANY] = __match_any_sync(mask, value & 3);
    out[WARP_MATCH_ANY_WIDE] = __match_any_sync(mask, (long long)(value & 3) << 40);
    out[WARP_MATCH_ALL] = __match_all_sync(mask, value > 900, &all_match);
    if (!all_match) out[WARP_MATCH_ALL] = ~out[WARP_MATCH_ALL];
    out[WARP_SHUFFLE] = __shfl_sync(mask, value, lane * 5 + 3, width);
    out[WARP_SHUFFLE_WIDE] = __shfl_sync(mask, value + 0x1p40, __ffs(mask) - 1) - 0x1p40;
    out[WARP_SHUFFLE_UP] = __shfl_up_sync(mask, value, 3, width);
    out[WARP_SHUFFLE_DOWN] = __shfl_down_sync(mask, value, 2, width);
    out[WARP_SHUFFLE_XOR] = __shfl_xor_sync(mask, value, 9, width);

    posted[thread] = value;
    __syncwarp(mask);
    out[WARP_SHARED_EXCHANGE] = posted[thread - lane + 31 - __clz(mask)];
#if __CUDA_ARCH__ >= 800
    out[WARP_REDUCE_ADD] = __reduce_add_sync(mask, value);
    out[WARP_REDUCE_MIN] = __reduce_min_sync(mask, value);
    out[WARP_REDUCE_MAX_UNSIGNED] = __reduce_max_sync(mask, unsigned(value));
    out[WARP_REDUCE_AND] = __reduce_and_sync(mask, value | 0x155);
    out[WARP_REDUCE_OR] = __reduce_or_sync(mask, value & 0x155);
    out[WARP_REDUCE_XOR] = __reduce_xor_sync(mask, value);
#endif
}

// Lanes may meet in one shuffle from different branches.
__global__ void swap_across_branches(int *odd_out, int *even_out) {
    if (threadIdx.x & 1)
        odd_out[threadIdx.x / 2] = __shfl_xor_sync(~0u, 100 + threadIdx.x, 1);
    else
        even_out[threadIdx.x / 2] = -__shfl_xor_sync(~0u, threadIdx.x * threadIdx.x, 1);
}

// Lanes leave the loop one after another, and those that remain count each other.
__global__ void count_survivors(int *out, const int *rounds) {
    unsigned mask = ~0u;
    int total = 0;
    for (int round = 0;; round++) {
        bool stays = round < rounds[threadIdx.x];
        mask = __ballot_sync(mask, stays);
        if (!stays) break;
        total += __popc(mask);
    }
    out[threadIdx.x] = total;
}

// Which other lanes are active is up to the device, within these bounds.
__global__ void active_lanes(unsigned *out, unsigned lanes) {
    if (lanes >> threadIdx.x & 1) out[threadIdx.x] = __activemask();
}
