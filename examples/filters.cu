// The demo's kernels. The picture filters run in blocks of 16 x 16 pixels.

struct Shape {
    int width, height, channels, white;
};

using Sample = unsigned short;

constexpr int TILE = 16, RADIUS = 2, BINS = 256;

// Beyond the border, the nearest pixel repeats.
__device__ int sample_at(const Sample *picture, Shape shape, int x, int y, int channel) {
    x = min(max(x, 0), shape.width - 1);
    y = min(max(y, 0), shape.height - 1);
    return picture[(y * shape.width + x) * shape.channels + channel];
}

__constant__ int binomial[2 * RADIUS + 1] = {1, 4, 6, 4, 1};

// A 5 x 5 Gaussian. Each block stages its tile of one channel, and a rim, in shared memory.
__global__ void blur(Sample *out, const Sample *in, Shape shape) {
    constexpr int SIDE = TILE + 2 * RADIUS;
    __shared__ int tile[SIDE][SIDE];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, channel = blockIdx.z;
    for (int i = threadIdx.y * TILE + threadIdx.x; i < SIDE * SIDE; i += TILE * TILE)
        tile[i / SIDE][i % SIDE] =
            sample_at(in, shape, left + i % SIDE - RADIUS, top + i / SIDE - RADIUS, channel);
    __syncthreads();

    int x = left + threadIdx.x, y = top + threadIdx.y, sum = 0;
    if (x >= shape.width || y >= shape.height) return;
    for (int j = 0; j <= 2 * RADIUS; j++)
        for (int i = 0; i <= 2 * RADIUS; i++)
            sum += binomial[j] * binomial[i] * tile[threadIdx.y + j][threadIdx.x + i];
    out[(y * shape.width + x) * shape.channels + channel] = (sum + 128) / 256;
}

// Sobel's gradient in whichever channel has the strongest. The result is grey.
__global__ void edges(Sample *out, const Sample *in, Shape shape) {
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y, strongest = 0;
    if (x >= shape.width || y >= shape.height) return;
    for (int channel = 0; channel < shape.channels; channel++) {
        auto at = [&](int dx, int dy) { return sample_at(in, shape, x + dx, y + dy, channel); };
        int across = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
        int down = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
        strongest = max(strongest, abs(across) + abs(down));
    }
    out[y * shape.width + x] = min(strongest / 2, shape.white);
}

// Each block of BINS threads counts in shared memory, then adds its counts to the total.
__global__ void histogram(unsigned *bins, const Sample *grey, int count, int white) {
    __shared__ unsigned local[BINS];
    local[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * BINS + threadIdx.x; i < count; i += gridDim.x * BINS)
        atomicAdd(&local[grey[i] * BINS / (white + 1)], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}
