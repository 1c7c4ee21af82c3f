// State spaces, parameters, vector accesses and atomics.
#include "memory_types.h"

__device__ int thread_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// Indexing by data keeps the array in local memory. The barrier interleaves its owners.
__global__ void most_common_digit(int *values) {
    unsigned char counts[10] = {};
    for (unsigned rest = values[thread_index()]; rest > 0; rest /= 10) counts[rest % 10]++;
    __syncthreads();
    int best = 0;
    for (int digit = 1; digit < 10; digit++)
        if (counts[digit] > counts[best]) best = digit;
    values[thread_index()] = best;
}

__constant__ short primes[] = {2, 3, 5, 7, 11, -13};
__constant__ const char *words[] = {"a", "lazy", "kernel"};
__device__ int launches = 100;
__device__ int *launch_counter = &launches;

__global__ void read_constants(int *out) {
    int t = threadIdx.x, length = 0;
    while (words[t % 3][length] != '\0') length++;
    out[t] = primes[t] * 100 + length;
}

__global__ void count_launch(int *out) {
    *out = ++*launch_counter;
}

__device__ __noinline__ void double_it(int *anywhere) {
    *anywhere *= 2;
}

__global__ void use_generic_pointers(int *values) {
    __shared__ int shared[3];
    int t = threadIdx.x, local = 10;
    shared[t] = 100;
    int *spaces[] = {&values[t], &shared[t], &local}, *chosen = spaces[t];
    double_it(chosen);
    int space = __isGlobal(chosen) + 2 * __isShared(chosen) + 4 * __isLocal(chosen);
    values[t] += shared[t] + local + 1000 * space;
}

__global__ void reverse_through_shared(int *values, int count) {
    __shared__ int bias[3];
    extern __shared__ int staged[];
    if (threadIdx.x < 3) bias[threadIdx.x] = threadIdx.x;
    for (int i = threadIdx.x; i < count; i += blockDim.x) staged[i] = values[i];
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        values[i] = staged[count - 1 - i] + bias[i % 3];
}

// ---- Parameters

__device__ __noinline__ polynomial derivative(polynomial p) {
    for (int i = 0; i < p.degree; i++) p.coefficients[i] = p.coefficients[i + 1] * (i + 1);
    p.degree--;
    return p;
}

__global__ void evaluate_slope(double *out, signed char first_x, polynomial p, bool negate,
                               short step) {
    polynomial slope = derivative(p);
    double x = first_x + step * int(threadIdx.x), y = 0;
    for (int i = slope.degree; i >= 0; i--) y = y * x + slope.coefficients[i];
    out[threadIdx.x] = (negate ? -y : y) * slope.scale + slope.offset;
}

__global__ void gather(int *out, const __grid_constant__ strided_view view) {
    out[threadIdx.x] = view.data[threadIdx.x * view.stride];
}

// ---- Vector accesses: each reverses the parts of its elements

__global__ void reverse_float4(float4 *__restrict__ out, const float4 *__restrict__ in) {
    __shared__ float4 tile[32];
    tile[threadIdx.x ^ 1] = __ldg(&in[threadIdx.x ^ 1]);
    __syncthreads();
    float4 v = tile[threadIdx.x];
    out[threadIdx.x] = {v.w, v.z, v.y, v.x};
}

__global__ void reverse_double2(double2 *out, const double2 *in) {
    double2 v = __ldcs(&in[threadIdx.x]);
    __stcs(&out[threadIdx.x], double2{v.y, v.x});
}

__global__ void reverse_short4(short4 *out, const short4 *in) {
    short4 v = in[threadIdx.x];
    out[threadIdx.x] = {v.w, v.z, v.y, v.x};
}

__global__ void reverse_char4(char4 *out, const char4 *in) {
    char4 v = in[threadIdx.x];
    out[threadIdx.x] = {v.w, v.z, v.y, v.x};
}

// ---- Atomics

__global__ void accumulate(atomic_totals *totals, const int *in) {
    int value = in[thread_index()];
    atomicMin(&totals->least, value * (1ll << 32));
    atomicAdd(&totals->wide_sum, (unsigned long long)unsigned(value));
    atomicAdd(&totals->double_sum, value * 0.25);
    atomicAdd(&totals->float_sum, float(value));
    atomicAdd(&totals->sum, value);
    atomicSub(&totals->difference, value);
    atomicMax(&totals->most, value);
    atomicAnd(&totals->bits_and, value | 0x5a5);
    atomicOr(&totals->bits_or, value & 0x5a5);
    atomicXor(&totals->bits_xor, value);
    atomicInc(&totals->wrapped_up, 96);
    atomicDec(&totals->wrapped_down, 96);

    int *most = reinterpret_cast<int *>(&totals->float_most);
    for (int seen = atomicAdd(most, 0), was; __int_as_float(seen) < value; seen = was)
        if ((was = atomicCAS(most, seen, __float_as_int(value))) == seen) break;
}

// Threads of one warp compete for the lock too, so its holder must be able to run on.
__global__ void count_under_lock(volatile int *count, int *lock) {
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
    *count = *count + 1;
    __threadfence();
    atomicExch(lock, 0);
}

// Whichever block finishes last adds up what all of them left in `partial`.
__global__ void sum_in_one_pass(int *total, volatile int *partial, unsigned *finished,
                                const int *in) {
    __shared__ int block_sum;
    if (threadIdx.x == 0) block_sum = 0;
    __syncthreads();
    atomicAdd_block(&block_sum, in[thread_index()]);
    __syncthreads();
    if (threadIdx.x != 0) return;
    partial[blockIdx.x] = block_sum;
    __threadfence();
    if (atomicAdd(finished, 1) != gridDim.x - 1) return;
    int sum = 0;
    for (int block = 0; block < gridDim.x; block++) sum += partial[block];
    *total = sum;
}
