// Divergence, barriers and device calls.

__device__ int thread_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void place_in_grid(int *out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    int i = block * blockDim.x * blockDim.y * blockDim.z + thread, lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[i] = i * 32 + lane;
}

#include "wander.h"

__global__ void diverge(unsigned *out, int count) {
    for (int i = thread_index(); i < count; i += gridDim.x * blockDim.x) out[i] = wander(i);
}

// Sorts each block's values by odd-even transposition, until a pass moves nothing.
__global__ void sort_until_still(int *values) {
    extern __shared__ int tile[];
    int t = threadIdx.x;
    tile[t] = values[thread_index()];
    for (bool moved = true; __syncthreads_or(moved);) {
        moved = false;
        for (int parity = 0; parity < 2; parity++) {
            if (t % 2 == parity && t + 1 < blockDim.x && tile[t] > tile[t + 1]) {
                int larger = tile[t];
                tile[t] = tile[t + 1];
                tile[t + 1] = larger;
                moved = true;
            }
            __syncthreads();
        }
    }
    values[thread_index()] = tile[t];
}

__global__ void vote_at_barriers(int3 *out, int below) {
    bool vote = threadIdx.x < below;
    int3 result = {__syncthreads_count(vote), __syncthreads_and(vote) != 0,
                   __syncthreads_or(vote) != 0};
    if (threadIdx.x == blockDim.x - 1) *out = result;
}

__global__ void reverse_after_early_exit(int *values, int count) {
    __shared__ int tile[128];
    if (threadIdx.x >= count) return;
    tile[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = tile[count - 1 - threadIdx.x];
}

// The first warp hands values to the second through named barriers, one round at a time.
__global__ void produce_and_consume(int *out, int rounds) {
    __shared__ volatile int slot[32];
    int lane = threadIdx.x % 32, total = 0;
    for (int round = 1; round <= rounds; round++) {
        if (threadIdx.x < 32) {
            slot[lane] = round * lane;
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            asm volatile("bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            total += slot[31 - lane];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
    if (threadIdx.x >= 32) out[lane] = total;
}

// ---- Calls

__device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

// Each frame has a local array, which the next frame reads through a pointer.
__device__ __noinline__ int sum_of_frames(const int *above, int depth) {
    if (depth == 0) return above[0];
    int own[2] = {above[0] + depth, above[1] + 1};
    return sum_of_frames(own, depth - 1) + own[depth & 1];
}

__global__ void recurse(int2 *out) {
    int start[2] = {int(threadIdx.x), 0};
    out[threadIdx.x] = {fibonacci(threadIdx.x % 9), sum_of_frames(start, threadIdx.x % 5)};
}

__device__ int add(int a, int b) {
    return a + b;
}
__device__ int subtract(int a, int b) {
    return a - b;
}
__device__ int multiply(int a, int b) {
    return a * b;
}
__device__ int (*operations[])(int, int) = {add, subtract, multiply};

struct Shape {
    __device__ virtual int area() const = 0;
};

struct Square : Shape {
    int side;
    __device__ explicit Square(int side) : side(side) {}
    __device__ int area() const override {
        return side * side;
    }
};

struct Triangle : Square {
    using Square::Square;
    __device__ int area() const override {
        return side * (side + 1) / 2;
    }
};

__device__ __noinline__ int area_of(const Shape &shape) {
    return shape.area();
}

__global__ void call_indirectly(int2 *out) {
    int t = threadIdx.x;
    Square square(t);
    Triangle triangle(t);
    out[t] = {operations[t % 3](t, 7), area_of(t % 2 ? triangle : square)};
}

__device__ __noinline__ int rotate_in_block(int value, int by) {
    __shared__ int tile[128];
    tile[threadIdx.x] = value;
    __syncthreads();
    value = tile[(threadIdx.x + by) % blockDim.x];
    __syncthreads();
    return value;
}

// The sum of 2^levels neighbours, with a barrier at every depth of a recursion.
__device__ __noinline__ int window_sum(int value, int levels) {
    if (levels == 0) return value;
    int half = window_sum(value, levels - 1);
    return half + rotate_in_block(half, 1 << (levels - 1));
}

__global__ void barriers_in_callees(int *values, int levels) {
    int own = values[thread_index()];
    values[thread_index()] = window_sum(own, levels) + rotate_in_block(own, 50) - own;
}
