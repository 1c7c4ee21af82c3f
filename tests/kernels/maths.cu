// The maths library, half precision, and the kernels that machine learning is made of.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

#include "maths_functions.h"

// Block n applies the nth function.
template <typename T> __device__ void apply_functions(T *values) {
    T &value = values[blockIdx.x * blockDim.x + threadIdx.x];
    int n = 0;
#define APPLY(name, lowest, highest) \
    if (blockIdx.x == n++) value = name(value);
    MATHS_FUNCTIONS(APPLY)
}

__global__ void float_functions(float *values) {
    apply_functions(values);
}

__global__ void double_functions(double *values) {
    apply_functions(values);
}

__global__ void fast_functions(float4 *out, const float *in) {
    float x = in[threadIdx.x];
    out[threadIdx.x] = {__expf(x), __sinf(x), __fdividef(__logf(x + 4), rsqrtf(x + 4)),
                        powf(x + 4, x)};
}

// Every step rounds to the narrow type. The _rn forms keep the compiler from fusing two steps.
template <typename Pair> __device__ float4 narrow_steps(Pair a, Pair b) {
    Pair sum = __hadd2_rn(a, b), product = __hmul2_rn(a, b);
    return {float(sum.x), float(product.y), float(__hmax(a.x, b.y)),
            float(__habs(__hsub_rn(a.y, b.x)))};
}

__global__ void half_steps(float4 *values) {
    float4 v = values[threadIdx.x];
    values[threadIdx.x] = narrow_steps(__floats2half2_rn(v.x, v.y), __floats2half2_rn(v.z, v.w));
}

__global__ void bfloat_steps(float4 *values) {
    float4 v = values[threadIdx.x];
    values[threadIdx.x] =
        narrow_steps(__floats2bfloat162_rn(v.x, v.y), __floats2bfloat162_rn(v.z, v.w));
}

__global__ void count_in_halves(__half *counts, __half2 *pair) {
    atomicAdd(&counts[threadIdx.x % 3], __float2half(1));
    atomicAdd(pair, __floats2half2_rn(1, -2));
}

// ---- Machine learning

constexpr int TILE = 16;

// c (m x n) = a (m x k) * b (k x n), with the tiles held as Stored.
template <typename Stored>
__device__ void multiply_by_tiles(float *c, const float *a, const float *b, int m, int n, int k) {
    __shared__ Stored a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y,
        column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int first = 0; first < k; first += TILE) {
        a_tile[y][x] = row < m && first + x < k ? a[row * k + first + x] : 0.f;
        b_tile[y][x] = column < n && first + y < k ? b[(first + y) * n + column] : 0.f;
        __syncthreads();
#pragma unroll
        for (int i = 0; i < TILE; i++) sum += float(a_tile[y][i]) * float(b_tile[i][x]);
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}

__global__ void __launch_bounds__(TILE *TILE)
    matmul(float *c, const float *a, const float *b, int m, int n, int k) {
    multiply_by_tiles<float>(c, a, b, m, n, k);
}

__global__ void matmul_bfloat(float *c, const float *a, const float *b, int m, int n, int k) {
    multiply_by_tiles<__nv_bfloat16>(c, a, b, m, n, k);
}

template <typename Combine> __device__ float across_block(float value, Combine combine) {
    __shared__ float by_warp[32];
    for (int distance = 16; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(~0u, value, distance));
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = by_warp[0];
    for (int warp = 1; warp < blockDim.x / 32; warp++) value = combine(value, by_warp[warp]);
    __syncthreads();
    return value;
}

__device__ float block_sum(float value) {
    return across_block(value, [](float a, float b) { return a + b; });
}

// These take a block for each row.
__global__ void softmax(float *out, const float *in, int columns) {
    in += blockIdx.x * columns;
    out += blockIdx.x * columns;
    float most = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < columns; i += blockDim.x) most = fmaxf(most, in[i]);
    most = across_block(most, [](float a, float b) { return fmaxf(a, b); });
    for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += out[i] = expf(in[i] - most);
    sum = block_sum(sum);
    for (int i = threadIdx.x; i < columns; i += blockDim.x) out[i] /= sum;
}

__global__ void layer_norm_gelu(float *rows, const float *gain, int columns, float epsilon) {
    float *row = rows + blockIdx.x * columns, sum = 0, squares = 0;
    for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += row[i];
    float mean = block_sum(sum) / columns;
    for (int i = threadIdx.x; i < columns; i += blockDim.x)
        squares += (row[i] - mean) * (row[i] - mean);
    float scale = rsqrtf(block_sum(squares) / columns + epsilon);
    for (int i = threadIdx.x; i < columns; i += blockDim.x) {
        float x = (row[i] - mean) * scale * gain[i];
        row[i] = x * normcdff(x);
    }
}
