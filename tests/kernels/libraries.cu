// Cooperative groups and libcu++, in one file because they share most of their headers.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/complex>
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/optional>
#include <cuda/std/span>
#include <cuda/std/tuple>
#include <cuda/std/type_traits>
#include <stdint.h>

#include "group_view.h"

namespace cg = cooperative_groups;

template <typename Group> __device__ group_view view_of(const Group &group, int value) {
    group_view view;
    view.rank = group.thread_rank();
    view.size = group.size();
    view.sum = cg::reduce(group, value, cg::plus<int>());
    view.least = cg::reduce(group, value, cg::less<int>());
    view.bits = cg::reduce(group, value, [](int a, int b) { return a ^ b; });
    view.inclusive = cg::inclusive_scan(group, value);
    view.exclusive = cg::exclusive_scan(group, value);
    view.last = group.shfl(value, group.size() - 1);
    view.any_large = group.any(value > GROUP_LARGE) != 0;
    group.sync();
    return view;
}

template <int SIZE> __device__ void view_tile(group_view *out, const int *in) {
    __shared__ cg::block_tile_memory<128> memory;
    cg::thread_block block = cg::this_thread_block(memory);
    int i = cg::this_grid().thread_rank();
    out[i] = view_of(cg::tiled_partition<SIZE>(block), in[i]);
}

__global__ void tiles_of_4(group_view *out, const int *in) {
    view_tile<4>(out, in);
}

__global__ void tiles_of_32(group_view *out, const int *in) {
    view_tile<32>(out, in);
}

__global__ void tiles_of_64(group_view *out, const int *in) {
    view_tile<64>(out, in);
}

__global__ void split_by_parity(group_view *out, const int *in) {
    int i = cg::this_grid().thread_rank();
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    out[i] = view_of(cg::binary_partition(warp, (in[i] & 1) != 0), in[i]);
}

__global__ void split_by_low_bits(group_view *out, const int *in) {
    int i = cg::this_grid().thread_rank();
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    out[i] = view_of(cg::labeled_partition(warp, in[i] & 7), in[i]);
}

// Whichever threads arrive together claim their places with one atomic.
__global__ void keep_positives(int *kept, int *kept_count, const int *in, int count) {
    int i = cg::this_grid().thread_rank(), first = 0;
    if (i >= count || in[i] <= 0) return;
    cg::coalesced_group group = cg::coalesced_threads();
    if (group.thread_rank() == 0) first = atomicAdd(kept_count, group.size());
    kept[group.shfl(first, 0) + group.thread_rank()] = in[i];
}

__global__ void reverse_by_async_copy(int *out, const int *in) {
    __shared__ alignas(16) int tile[128];
    cg::thread_block block = cg::this_thread_block();
    cg::memcpy_async(block, tile, in, cuda::aligned_size_t<16>(sizeof tile));
    cg::wait(block);
    out[block.thread_rank()] = tile[127 - block.thread_rank()];
}

// ---- libcu++

static_assert(cuda::std::is_same<int64_t, cuda::std::int64_t>::value, "<stdint.h> agrees");

// The place and value of the largest negative element.
__device__ cuda::std::optional<cuda::std::tuple<int, int>>
largest_negative(cuda::std::span<const int> values) {
    cuda::std::optional<cuda::std::tuple<int, int>> best;
    for (int i = 0; i < int(values.size()); i++)
        if (values[i] < 0 && (!best || values[i] > cuda::std::get<1>(*best)))
            best = cuda::std::make_tuple(i, values[i]);
    return best;
}

__global__ void describe_triples(int3 *out, const cuda::std::array<int, 3> *in) {
    cuda::std::array<int, 3> triple = in[threadIdx.x];
    auto none = cuda::std::make_tuple(-1, cuda::std::numeric_limits<int>::min());
    auto [place, value] = largest_negative(triple).value_or(none);
    out[threadIdx.x] = {place, value, cuda::std::popcount(cuda::std::bit_cast<uint32_t>(value))};
}

__global__ void complex_maths(cuda::std::complex<float> *z) {
    cuda::std::complex<float> value = z[threadIdx.x], pole(3, -2);
    z[threadIdx.x] = cuda::std::exp(value) / (value * value - pole);
}

__global__ void tally(long long *totals, const int *in) {
    using Total = cuda::atomic_ref<long long, cuda::thread_scope_device>;
    long long value = in[blockIdx.x * blockDim.x + threadIdx.x];
    Total(totals[0]).fetch_add(value, cuda::std::memory_order_relaxed);
    Total(totals[1]).fetch_max(value);
    Total squares(totals[2]);
    long long seen = squares.load(cuda::std::memory_order_acquire);
    while (!squares.compare_exchange_weak(seen, seen + value * value)) {
    }
}
