#include <cuda_fp16.h>

#include "../harness/gate.cu"

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void scale(float *x, float factor, int n) {
    if (thread_index() < n) x[thread_index()] *= factor;
}

__global__ void add(float *sum, const float *x, float y, int n) {
    if (thread_index() < n) sum[thread_index()] = x[thread_index()] + y;
}

__global__ void echo(double *out, signed char c, short s, int i, unsigned u, long long l, float f,
                     double d, bool b, __half h, const float *pointer) {
    double values[] = {(double)c, (double)s, (double)i, (double)u, (double)l, f, d, (double)b,
                       (float)h, pointer ? *pointer : -1};
    for (int k = 0; k < 10; k++) out[k] = values[k];
}

struct line {
    char sign;
    double slope;
    const float *offset;
};

__global__ void evaluate(double *out, line l) { *out = l.sign * l.slope + *l.offset; }

__global__ void measure(unsigned *out) {
    if (thread_index() + threadIdx.y + threadIdx.z + blockIdx.y + blockIdx.z > 0) return;
    unsigned sides[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
    for (int k = 0; k < 6; k++) out[k] = sides[k];
}

__constant__ float constant;

__global__ void store_constant(float *out) { *out = constant; }

__global__ void dot(float *out, float2 a, float2 b) { *out = a.x * b.x + a.y * b.y; }
