// Kernels for the access analysis.
struct Pair {
    float *out;
    int n;
    const float *in;
};

struct __attribute__((packed)) Packed {
    char tag;
    float *out;
    short n;
    const float *in;
};

struct Several {
    const float *in[3];
    float *out;
};

__device__ char table[64];
__device__ float *remembered;

__device__ __noinline__ float *at(float *base, int i) {
    return base + i * i;
}

__device__ __noinline__ void copy_through(const Pair &pair) {
    pair.out[pair.n] = pair.in[0];
}

__device__ __noinline__ void copy_value(Pair pair) {
    pair.out[pair.n] = pair.in[0];
}

__device__ __noinline__ float descend(const float *in, float *out, int n) {
    if (n < 2) return *out = *in;
    return descend(in + 1, out, n - 1) * descend(in, out + 1, n - 2);
}

__device__ void set(float *p) {
    *p = 1;
}

__device__ void clear(float *p) {
    *p = 0;
}

__device__ void (*actions[])(float *) = {set, clear};

extern "C" {

__global__ void scalars(char c, double d, short s, float f, bool b, long long l, double *out) {
    *out = c + d + s + f + b + l;
}

__global__ void saxpy(float a, const float *x, float *y, size_t n) {
    for (size_t i = threadIdx.x; i < n; i += blockDim.x) y[i] += a * x[i];
}

__global__ void unused(float *never, float *out) {
    *out = 1;
}

__global__ void casts_const_away(const float *in) {
    const_cast<float *>(in)[threadIdx.x] = 1;
}

__global__ void counts(const unsigned char *in, unsigned *bins) {
    atomicAdd(&bins[in[threadIdx.x]], 1);
}

__global__ void gathers(const char *in, const long long *index, char *out) {
    out[threadIdx.x] = in[index[threadIdx.x]];
}

__global__ void chooses(const float *a, const float *b, float *out, int which) {
    *out = (which ? a : b)[threadIdx.x];
}

__global__ void compares(const float *in, const float *end, float *other, float *out) {
#pragma unroll 1
    for (const float *p = in; p < end; p += blockDim.x)
        if (p != other) *out++ = *p;
}

__global__ void checks_alignment(const float *in, float *other, float *out) {
    if (((size_t)in | (size_t)other) % 16 == 0) *out = *in;
}

__global__ void aligns(char *out) {
    *(int *)(((size_t)out + 15) & ~(size_t)15) = 1;
}

__global__ void offsets(size_t offset, char *out) {
    out[offset] = 1;
}

__global__ void offsets_a_variable(size_t offset) {
    table[offset] = 1;
}

__global__ void offsets_a_loaded_pointer(char **rows, size_t offset) {
    rows[threadIdx.x][offset] = 1;
}

__global__ void subtracts(const char *begin, const char *end, char *out) {
    out[end - begin] = *begin;
}

__global__ void fields(Pair pair) {
    pair.out[pair.n] = pair.in[threadIdx.x];
}

__global__ void packed_fields(Packed packed) {
    packed.out[packed.n] = packed.in[threadIdx.x];
}

__global__ void indexes_fields(Several several, int i) {
    *several.out = *several.in[i];
}

__global__ void shares_a_helper(float *in, float *out, int i) {
    *at(out, i) = *at(in, i + 1);
}

__global__ void passes_a_reference(Pair pair) {
    pair.n++;
    copy_through(pair);
}

__global__ void passes_a_struct(const float *in, float *out, int n) {
    copy_value({out, n, in});
}

__global__ void recurses(const float *in, float *out, int n) {
    descend(in, out, n);
}

__global__ void shuffles(float *out) {
    *(float *)__shfl_sync(~0U, (size_t)(out + threadIdx.x), 1) = 1;
}

__global__ void remembers(float *p) {
    remembered = p;
}

__global__ void shares(float *p) {
    __shared__ float *slots[32];
    slots[threadIdx.x] = p;
    __syncthreads();
    *slots[0] = 1;
}

__global__ void prints(float *p, float *out) {
    printf("%p\n", p);
    *out = 1;
}

__global__ void calls_indirectly(float *p, int which) {
    actions[which](p);
}

__global__ void scrambles(float *p, int key) {
    *(float *)((size_t)p ^ key) = 1;
}
}
