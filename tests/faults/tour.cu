__constant__ int bonus = 5;

__global__ void add(const int *in, int *out, int amount) {
    out[threadIdx.x] = in[threadIdx.x] + amount;
}

__global__ void add_bonus(int *data) {
    data[threadIdx.x] += bonus;
}
