// Measures a device. It reads and writes each value once, and does 8 operations in each round.
// The four chains are independent, so that it measures throughput and not latency.
extern "C" __global__ void probe(float *values, unsigned rounds) {
    float *value = values + blockIdx.x * blockDim.x + threadIdx.x;
    float a = *value, b = a + 1, c = a + 2, d = a + 3;
#pragma unroll 4
    for (unsigned round = 0; round < rounds; round++) {
        a = a * 0.5f + 1;
        b = b * 0.5f + 1;
        c = c * 0.5f + 1;
        d = d * 0.5f + 1;
    }
    *value = (a + b) + (c + d);
}
