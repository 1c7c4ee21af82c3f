// Kernels on the toolkit's libraries, whose inline PTX the compiler itself would never write.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

namespace cg = cooperative_groups;

__global__ void halves(const __half *in, __nv_bfloat16 *sum, __half2 *out, __half2 divisor) {
    atomicAdd(sum, hexp(__float2bfloat16(hsin(in[0]))));
    *out = h2log(__half2(in[1], in[2])) / divisor;
}

__global__ void scans(int *in, int *out) {
    int items[4];
    cub::BlockLoad<int, 64, 4, cub::BLOCK_LOAD_VECTORIZE>().Load(in, items);
    cub::BlockScan<int, 64>().ExclusiveSum(items, items);
    cub::StoreDirectBlockedVectorized(threadIdx.x, out, items);
}

__global__ void reduces(const float *in, float *out) {
    __shared__ float tile[256];
    cg::thread_block block = cg::this_thread_block();
    cg::memcpy_async(block, tile, in, sizeof tile);
    cg::wait(block);
    *out = cg::reduce(cg::tiled_partition<32>(block), tile[threadIdx.x], cg::plus<float>());
}

__global__ void multiplies(const __half *in, float *out, cudaTextureObject_t texture) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, tex2D<float>(texture, 1, 2));
    load_matrix_sync(a, in, 16);
    load_matrix_sync(b, in, 16);
    mma_sync(c, a, b, c);
    store_matrix_sync(out, c, 16, mem_row_major);
}
