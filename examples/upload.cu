__global__ void add_up(unsigned long long *total, const unsigned *values, int count) {
    unsigned long long sum = 0;
    int threads = gridDim.x * blockDim.x;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads) sum += values[i];
    atomicAdd(total, sum);
}
