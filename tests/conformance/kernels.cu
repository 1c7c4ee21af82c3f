// Every kernel of the conformance suite that is meant to work, in one source: one compile.

__device__ int thread_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void set(int *out, int value, int count) {
    if (thread_index() < count) out[thread_index()] = value;
}

__global__ void add(const int *in, int *out, int amount, int count) {
    if (thread_index() < count) out[thread_index()] = in[thread_index()] + amount;
}

__global__ void increment(int *data, int count) {
    if (thread_index() < count) data[thread_index()]++;
}

__global__ void sum(const int *left, const int *right, int *out, int count) {
    int i = thread_index();
    if (i < count) out[i] = left[i] + right[i];
}

__global__ void count_threads(int *counter) {
    atomicAdd(counter, 1);
}

__global__ void report_shape(unsigned *out) {
    if (threadIdx.x + threadIdx.y + threadIdx.z + blockIdx.x + blockIdx.y + blockIdx.z != 0) return;
    out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z;
    out[3] = blockDim.x, out[4] = blockDim.y, out[5] = blockDim.z;
}

__global__ void store_through_const(const int *data, int value) {
    const_cast<int *>(data)[thread_index()] = value;
}

__global__ void write_then_double(volatile int *scratch, int value) {
    scratch[thread_index()] = value;
    scratch[thread_index()] = scratch[thread_index()] * 2;
}

__global__ void ignore_first(int *unused, const int *in, int *out) {
    *out = *in;
}

// Once a pointer has been stored, no analysis can tell what is done through it.
__global__ void set_after_escape(int *data, int *volatile *slot, int value) {
    *slot = data;
    **slot = value;
}

__global__ void increment_and_escape(int *data, int **slot) {
    ++*data;
    *slot = data;
}

struct Addresses {
    const int *in;
    int *out;
};

__global__ void copy_by_address(const Addresses *table) {
    table->out[thread_index()] = table->in[thread_index()];
}

struct Odd {
    char tag;
    double weight;
    short parts[3];
};

__global__ void echo(double *out, int i32, unsigned long long u64, float f32, double f64, char byte,
                     Odd odd, unsigned u32, long long i64, const int *optional) {
    out[0] = i32, out[1] = u64, out[2] = f32, out[3] = f64, out[4] = byte;
    out[5] = odd.tag, out[6] = odd.weight, out[7] = odd.parts[2];
    out[8] = u32, out[9] = i64, out[10] = optional == nullptr ? -1 : *optional;
}

__global__ void __launch_bounds__(64) at_most_64_threads(int *out) {
    *out = 64;
}

// Uses 1 KiB of static shared memory, and both ends of `words` of dynamic.
__global__ void use_shared(int *out, int words) {
    __shared__ volatile int fixed[256];
    extern __shared__ volatile int dynamic[];
    fixed[threadIdx.x] = 1;
    dynamic[0] = 20;
    dynamic[words - 1] = 300;
    __syncthreads();
    *out = fixed[0] + dynamic[0] + dynamic[words - 1];
}

// Aligned as a CUtensorMap is. Up to sm_90, a GPU wants it at another offset than the PTX implies.
struct alignas(64) Wide {
    int values[16];
};

__global__ void echo_wide(int *out, Wide wide, int last) {
    out[0] = wide.values[0], out[1] = wide.values[15], out[2] = last;
}
