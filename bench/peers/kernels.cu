/* Textbook kernels. kernels.cl has the same ones in OpenCL C, line for line. */

#define BLOCK 256
#define MATMUL_TILE 16
#define TRANSPOSE_TILE 32
#define TRANSPOSE_ROWS 8
#define BINS 256

extern "C" __global__ void saxpy(const float *x, float *y, int n, float a) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

/* The first launch in a process is timed with one small kernel to compile. */
#ifndef ONLY_SAXPY

/* One sum for each block. */
extern "C" __global__ void reduce(const float *in, float *sums, int n) {
    __shared__ float partial[BLOCK];
    int t = threadIdx.x;
    int i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? in[i] : 0.0f;
    __syncthreads();
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] += partial[t + stride];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}

extern "C" __global__ void matmul(const float *a, const float *b, float *c, int n) {
    __shared__ float a_tile[MATMUL_TILE][MATMUL_TILE];
    __shared__ float b_tile[MATMUL_TILE][MATMUL_TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * MATMUL_TILE + ty;
    int column = blockIdx.x * MATMUL_TILE + tx;
    float sum = 0.0f;
    for (int start = 0; start < n; start += MATMUL_TILE) {
        a_tile[ty][tx] = a[row * n + start + tx];
        b_tile[ty][tx] = b[(start + ty) * n + column];
        __syncthreads();
        for (int k = 0; k < MATMUL_TILE; k++) sum += a_tile[ty][k] * b_tile[k][tx];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

__device__ float block_sum(float *partial, float value) {
    int t = threadIdx.x;
    partial[t] = value;
    __syncthreads();
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] += partial[t + stride];
        __syncthreads();
    }
    float sum = partial[0];
    __syncthreads();
    return sum;
}

__device__ float block_max(float *partial, float value) {
    int t = threadIdx.x;
    partial[t] = value;
    __syncthreads();
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] = fmaxf(partial[t], partial[t + stride]);
        __syncthreads();
    }
    float largest = partial[0];
    __syncthreads();
    return largest;
}

/* One block for each row. */
extern "C" __global__ void softmax(const float *in, float *out, int width) {
    __shared__ float partial[BLOCK];
    in += blockIdx.x * width;
    out += blockIdx.x * width;

    float largest = in[0];
    for (int i = threadIdx.x; i < width; i += BLOCK) largest = fmaxf(largest, in[i]);
    largest = block_max(partial, largest);

    float sum = 0.0f;
    for (int i = threadIdx.x; i < width; i += BLOCK) sum += expf(in[i] - largest);
    sum = block_sum(partial, sum);

    for (int i = threadIdx.x; i < width; i += BLOCK) out[i] = expf(in[i] - largest) / sum;
}

/* One block for each row. */
extern "C" __global__ void layer_norm(const float *in, const float *gain, const float *bias,
                                      float *out, int width, float epsilon) {
    __shared__ float partial[BLOCK];
    in += blockIdx.x * width;
    out += blockIdx.x * width;

    float sum = 0.0f;
    for (int i = threadIdx.x; i < width; i += BLOCK) sum += in[i];
    float mean = block_sum(partial, sum) / width;

    float squares = 0.0f;
    for (int i = threadIdx.x; i < width; i += BLOCK) squares += (in[i] - mean) * (in[i] - mean);
    float scale = rsqrtf(block_sum(partial, squares) / width + epsilon);

    for (int i = threadIdx.x; i < width; i += BLOCK)
        out[i] = (in[i] - mean) * scale * gain[i] + bias[i];
}

extern "C" __global__ void transpose(const float *in, float *out, int n) {
    __shared__ float tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];
    int tx = threadIdx.x, ty = threadIdx.y;
    int left = blockIdx.x * TRANSPOSE_TILE, top = blockIdx.y * TRANSPOSE_TILE;
    for (int j = 0; j < TRANSPOSE_TILE; j += TRANSPOSE_ROWS)
        tile[ty + j][tx] = in[(top + ty + j) * n + left + tx];
    __syncthreads();
    for (int j = 0; j < TRANSPOSE_TILE; j += TRANSPOSE_ROWS)
        out[(left + ty + j) * n + top + tx] = tile[tx][ty + j];
}

/* A Jacobi step. The border is copied. */
extern "C" __global__ void stencil(const float *in, float *out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    int i = y * n + x;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
        out[i] = in[i];
    else
        out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

/* Adds values from [0, 1) to `counts`, through a histogram for each block. */
extern "C" __global__ void histogram(const float *in, unsigned *counts, int n) {
    __shared__ unsigned bins[BINS];
    int t = threadIdx.x;
    bins[t] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + t; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&bins[(int)(in[i] * BINS)], 1);
    __syncthreads();
    atomicAdd(&counts[t], bins[t]);
}

/* Hillis and Steele's inclusive scan, within each block. */
extern "C" __global__ void scan(const float *in, float *out, int n) {
    __shared__ float partial[BLOCK];
    int t = threadIdx.x;
    int i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? in[i] : 0.0f;
    __syncthreads();
    for (int offset = 1; offset < BLOCK; offset *= 2) {
        float earlier = t >= offset ? partial[t - offset] : 0.0f;
        __syncthreads();
        partial[t] += earlier;
        __syncthreads();
    }
    if (i < n) out[i] = partial[t];
}

#endif
