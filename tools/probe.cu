// What `gpurt info` runs on each device.
__global__ void probe(unsigned *values) {
    values[threadIdx.x] = values[threadIdx.x] * 2 + threadIdx.x;
}
