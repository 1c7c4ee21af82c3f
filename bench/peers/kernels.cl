/* Textbook kernels. These are kernels.cu in OpenCL C, line for line. */

#define BLOCK 256
#define MATMUL_TILE 16
#define TRANSPOSE_TILE 32
#define TRANSPOSE_ROWS 8
#define BINS 256

kernel void saxpy(global const float *x, global float *y, int n, float a) {
    int i = get_global_id(0);
    if (i < n) y[i] = a * x[i] + y[i];
}

/* The first launch in a process is timed with one small kernel to compile. */
#ifndef ONLY_SAXPY

/* One sum for each block. */
kernel void reduce(global const float *in, global float *sums, int n) {
    local float partial[BLOCK];
    int t = get_local_id(0);
    int i = get_global_id(0);
    partial[t] = i < n ? in[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] += partial[t + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0) sums[get_group_id(0)] = partial[0];
}

kernel void matmul(global const float *a, global const float *b, global float *c, int n) {
    local float a_tile[MATMUL_TILE][MATMUL_TILE];
    local float b_tile[MATMUL_TILE][MATMUL_TILE];
    int tx = get_local_id(0), ty = get_local_id(1);
    int row = get_group_id(1) * MATMUL_TILE + ty;
    int column = get_group_id(0) * MATMUL_TILE + tx;
    float sum = 0.0f;
    for (int start = 0; start < n; start += MATMUL_TILE) {
        a_tile[ty][tx] = a[row * n + start + tx];
        b_tile[ty][tx] = b[(start + ty) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < MATMUL_TILE; k++) sum += a_tile[ty][k] * b_tile[k][tx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

float block_sum(local float *partial, float value) {
    int t = get_local_id(0);
    partial[t] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] += partial[t + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float sum = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum;
}

float block_max(local float *partial, float value) {
    int t = get_local_id(0);
    partial[t] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] = fmax(partial[t], partial[t + stride]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float largest = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return largest;
}

/* One block for each row. */
kernel void softmax(global const float *in, global float *out, int width) {
    local float partial[BLOCK];
    in += get_group_id(0) * width;
    out += get_group_id(0) * width;

    float largest = in[0];
    for (int i = get_local_id(0); i < width; i += BLOCK) largest = fmax(largest, in[i]);
    largest = block_max(partial, largest);

    float sum = 0.0f;
    for (int i = get_local_id(0); i < width; i += BLOCK) sum += exp(in[i] - largest);
    sum = block_sum(partial, sum);

    for (int i = get_local_id(0); i < width; i += BLOCK) out[i] = exp(in[i] - largest) / sum;
}

/* One block for each row. */
kernel void layer_norm(global const float *in, global const float *gain, global const float *bias,
                       global float *out, int width, float epsilon) {
    local float partial[BLOCK];
    in += get_group_id(0) * width;
    out += get_group_id(0) * width;

    float sum = 0.0f;
    for (int i = get_local_id(0); i < width; i += BLOCK) sum += in[i];
    float mean = block_sum(partial, sum) / width;

    float squares = 0.0f;
    for (int i = get_local_id(0); i < width; i += BLOCK) squares += (in[i] - mean) * (in[i] - mean);
    float scale = rsqrt(block_sum(partial, squares) / width + epsilon);

    for (int i = get_local_id(0); i < width; i += BLOCK)
        out[i] = (in[i] - mean) * scale * gain[i] + bias[i];
}

kernel void transpose(global const float *in, global float *out, int n) {
    local float tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];
    int tx = get_local_id(0), ty = get_local_id(1);
    int left = get_group_id(0) * TRANSPOSE_TILE, top = get_group_id(1) * TRANSPOSE_TILE;
    for (int j = 0; j < TRANSPOSE_TILE; j += TRANSPOSE_ROWS)
        tile[ty + j][tx] = in[(top + ty + j) * n + left + tx];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < TRANSPOSE_TILE; j += TRANSPOSE_ROWS)
        out[(left + ty + j) * n + top + tx] = tile[tx][ty + j];
}

/* A Jacobi step. The border is copied. */
kernel void stencil(global const float *in, global float *out, int n) {
    int x = get_global_id(0);
    int y = get_global_id(1);
    if (x >= n || y >= n) return;
    int i = y * n + x;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
        out[i] = in[i];
    else
        out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

/* Adds values from [0, 1) to `counts`, through a histogram for each block. */
kernel void histogram(global const float *in, global unsigned *counts, int n) {
    local unsigned bins[BINS];
    int t = get_local_id(0);
    bins[t] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_add(&bins[(int)(in[i] * BINS)], 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&counts[t], bins[t]);
}

/* Hillis and Steele's inclusive scan, within each block. */
kernel void scan(global const float *in, global float *out, int n) {
    local float partial[BLOCK];
    int t = get_local_id(0);
    int i = get_global_id(0);
    partial[t] = i < n ? in[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int offset = 1; offset < BLOCK; offset *= 2) {
        float earlier = t >= offset ? partial[t - offset] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        partial[t] += earlier;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i < n) out[i] = partial[t];
}

#endif
