// A toy model, in which each token depends on all those before it through a cache.
// One block, with a thread for each column of the cache.

__global__ void remember(unsigned *row, const unsigned *token, int position) {
    row[threadIdx.x] = (*token + threadIdx.x) * (position + 1);
}

__global__ void choose(unsigned *next_token, const unsigned *cache, int rows, unsigned vocabulary) {
    __shared__ unsigned score;
    if (threadIdx.x == 0) score = 0;
    __syncthreads();
    for (int row = 0; row < rows; row++) atomicAdd(&score, cache[row * blockDim.x + threadIdx.x]);
    __syncthreads();
    if (threadIdx.x == 0) *next_token = score % vocabulary;
}
