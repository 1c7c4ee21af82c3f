// The kernels are not templates, so that all of them share one compile of CUB's headers.

// CUDA 12's CUB uses std::is_pointer without including this.
#include <type_traits>

#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

using namespace cub;

// ---- Block reduce: the sum and the maximum of each tile

template <int THREADS, BlockReduceAlgorithm ALGORITHM>
__device__ void reduce_tiles(int2 *out, const int *in, int count) {
    using Reduce = BlockReduce<int, THREADS, ALGORITHM>;
    __shared__ typename Reduce::TempStorage storage;
    int first = blockIdx.x * THREADS, valid = min(THREADS, count - first);
    int value = threadIdx.x < valid ? in[first + threadIdx.x] : 1 << 30;
    int sum = valid == THREADS ? Reduce(storage).Sum(value) : Reduce(storage).Sum(value, valid);
    __syncthreads();
    int most = Reduce(storage).Reduce(
        value, [](int a, int b) { return max(a, b); }, valid);
    if (threadIdx.x == 0) out[blockIdx.x] = {sum, most};
}

__global__ void reduce_raking(int2 *out, const int *in, int count) {
    reduce_tiles<128, BLOCK_REDUCE_RAKING>(out, in, count);
}

__global__ void reduce_commutative(int2 *out, const int *in, int count) {
    reduce_tiles<96, BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(out, in, count);
}

__global__ void reduce_by_warps(int2 *out, const int *in, int count) {
    reduce_tiles<100, BLOCK_REDUCE_WARP_REDUCTIONS>(out, in, count);
}

__global__ void reduce_doubles(double *out, const float *in) {
    using Reduce = BlockReduce<double, 16, BLOCK_REDUCE_WARP_REDUCTIONS, 4, 2>;
    __shared__ Reduce::TempStorage storage;
    int thread = (threadIdx.z * 4 + threadIdx.y) * 16 + threadIdx.x;
    double values[] = {in[thread], in[thread + 128]};
    double sum = Reduce(storage).Sum(values);
    if (thread == 0) *out = sum;
}

// ---- Block scan: one block walks the tiles, carrying the total

struct RunningTotal {
    int total;
    __device__ int operator()(int tile_total) {
        total += tile_total;
        return total - tile_total;
    }
};

template <int THREADS, int ITEMS, BlockScanAlgorithm SCAN, BlockLoadAlgorithm LOAD,
          BlockStoreAlgorithm STORE>
__device__ void scan_tiles(int *out, const int *in, int count) {
    using Load = BlockLoad<int, THREADS, ITEMS, LOAD>;
    using Scan = BlockScan<int, THREADS, SCAN>;
    using Store = BlockStore<int, THREADS, ITEMS, STORE>;
    __shared__ union {
        typename Load::TempStorage load;
        typename Scan::TempStorage scan;
        typename Store::TempStorage store;
    } storage;
    RunningTotal running{0};
    for (int first = 0; first < count; first += THREADS * ITEMS) {
        int items[ITEMS];
        Load(storage.load).Load(in + first, items, count - first, 0);
        __syncthreads();
        Scan(storage.scan).ExclusiveSum(items, items, running);
        __syncthreads();
        Store(storage.store).Store(out + first, items, count - first);
        __syncthreads();
    }
}

__global__ void scan_raking(int *out, const int *in, int count) {
    scan_tiles<128, 4, BLOCK_SCAN_RAKING, BLOCK_LOAD_TRANSPOSE, BLOCK_STORE_TRANSPOSE>(out, in,
                                                                                       count);
}

__global__ void scan_memoized(int *out, const int *in, int count) {
    scan_tiles<70, 3, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_LOAD_DIRECT, BLOCK_STORE_DIRECT>(out, in,
                                                                                        count);
}

__global__ void scan_by_warps(int *out, const int *in, int count) {
    scan_tiles<96, 2, BLOCK_SCAN_WARP_SCANS, BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE>(
        out, in, count);
}

// The map x -> scale * x + shift. Composing two does not commute.
struct Affine {
    unsigned scale, shift;
};

__global__ void scan_maps(Affine *maps) {
    using Scan = BlockScan<Affine, 80, BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    Affine map = maps[threadIdx.x];
    Scan(storage).InclusiveScan(map, map, [](Affine first, Affine then) {
        return Affine{then.scale * first.scale, then.scale * first.shift + then.shift};
    });
    maps[threadIdx.x] = map;
}

// ---- Block radix sort

template <int THREADS, int ITEMS, int RADIX_BITS, BlockScanAlgorithm SCAN>
__device__ void sort_tiles(int *keys, int count) {
    using Sort = BlockRadixSort<int, THREADS, ITEMS, NullType, RADIX_BITS, true, SCAN>;
    __shared__ typename Sort::TempStorage storage;
    int first = blockIdx.x * THREADS * ITEMS, items[ITEMS];
    LoadDirectBlocked(threadIdx.x, keys + first, items, count - first, 0x7fffffff);
    Sort(storage).SortBlockedToStriped(items);
    StoreDirectStriped<THREADS>(threadIdx.x, keys + first, items, count - first);
}

__global__ void sort_four_bits(int *keys, int count) {
    sort_tiles<128, 4, 4, BLOCK_SCAN_WARP_SCANS>(keys, count);
}

__global__ void sort_three_bits(int *keys, int count) {
    sort_tiles<40, 3, 3, BLOCK_SCAN_RAKING>(keys, count);
}

__global__ void rank_floats_descending(int *order, const float *in) {
    using Sort = BlockRadixSort<float, 64, 2, int>;
    __shared__ Sort::TempStorage storage;
    int first = threadIdx.x * 2, places[] = {first, first + 1};
    float keys[] = {in[first], in[first + 1]};
    Sort(storage).SortDescending(keys, places);
    StoreDirectBlocked(threadIdx.x, order, places);
}

__global__ void sort_by_bits(unsigned long long *keys, int first_bit, int end_bit) {
    using Sort = BlockRadixSort<unsigned long long, 32, 2>;
    __shared__ Sort::TempStorage storage;
    unsigned long long items[2];
    LoadDirectBlocked(threadIdx.x, keys, items);
    Sort(storage).Sort(items, first_bit, end_bit);
    StoreDirectBlocked(threadIdx.x, keys, items);
}

__global__ void count_by_sorting(unsigned *bins, const unsigned char *in) {
    using Histogram = BlockHistogram<unsigned char, 64, 4, 32, BLOCK_HISTO_SORT>;
    __shared__ Histogram::TempStorage storage;
    unsigned char items[4];
    LoadDirectBlocked(threadIdx.x, in, items);
    Histogram(storage).Histogram(items, bins);
}

// ---- Warp primitives

// Logical warps whose size is not a power of two exchange through shared memory, not shuffles.
template <int LANES, int WARPS> __device__ void sum_and_scan(int3 *out, const int *in) {
    using Reduce = WarpReduce<int, LANES>;
    using Scan = WarpScan<int, LANES>;
    __shared__ typename Reduce::TempStorage reduce[WARPS];
    __shared__ typename Scan::TempStorage scan[WARPS], broadcast[WARPS];
    int warp = threadIdx.x / LANES, value = in[threadIdx.x];
    int3 result;
    Scan(scan[warp]).Scan(value, result.x, result.y, 0, [](int a, int b) { return a + b; });
    result.z = Scan(broadcast[warp]).Broadcast(Reduce(reduce[warp]).Sum(value), 0);
    out[threadIdx.x] = result;
}

__global__ void warps_of_32(int3 *out, const int *in) {
    sum_and_scan<32, 2>(out, in);
}

__global__ void warps_of_8(int3 *out, const int *in) {
    sum_and_scan<8, 5>(out, in);
}

__global__ void warp_of_7(int3 *out, const int *in) {
    sum_and_scan<7, 1>(out, in);
}

__global__ void sum_segments(int *out, const int *in, unsigned heads) {
    __shared__ WarpReduce<int>::TempStorage storage;
    int head = heads >> threadIdx.x & 1;
    int sum = WarpReduce<int>(storage).HeadSegmentedSum(in[threadIdx.x], head);
    out[threadIdx.x] = head ? sum : 0;
}

__global__ void merge_sort_in_half_warps(int *keys) {
    using Sort = WarpMergeSort<int, 3, 16>;
    __shared__ Sort::TempStorage storage[4];
    int items[3];
    LoadDirectBlocked(threadIdx.x, keys, items);
    Sort(storage[threadIdx.x / 16]).Sort(items, [](int a, int b) { return a < b; });
    StoreDirectBlocked(threadIdx.x, keys, items);
}
