// Names, initialisers and line information.
__device__ __forceinline__ void inner(int *p) {
    asm volatile("pmevent 1;"); // Line 3.
    atomicAdd(p, 1);
}

__device__ __forceinline__ void outer(int *p) {
    inner(p);
}

extern "C" __global__ void __launch_bounds__(96) plain(int *p) {
    outer(p); // Line 12.
}

__global__ void twice(float *) {}
__global__ void twice(int *) {}
static __global__ void internal() {}

namespace ops {
template <class T> __global__ void scale(T *) {}
template __global__ void scale<float>(float *);
__constant__ float weights[2] = {1, -2};

namespace {
__global__ void hidden() {}
} // namespace
} // namespace ops

struct __attribute__((packed)) Tagged {
    char tag;
    const float *address;
};

__device__ int numbers[4] = {1, -2};
__device__ int *second = &numbers[1];
__device__ Tagged tagged = {7, ops::weights};
static __device__ int counter;

__device__ int count() {
    return printf("%d\n", counter++);
}

__device__ int (*callback)() = count;
