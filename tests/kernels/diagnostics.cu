#include <assert.h>
#include <stdio.h>

__global__ void print_formats(int *out, long long wide, float real) {
    *out = 1;
    printf("%d|%5u|%-4x|%c|%lld|%.3f|%+.2e|%s|%6s|100%%\n", -7, 42u, 255, 'k', wide, real, 1234.5,
           "text", wide < 0 ? "below" : "above");
    printf("no arguments\n");
}

__global__ void print_from_odd_threads(int *out) {
    *out = 1;
    if (threadIdx.x % 2) printf("<block %d, thread %02d>\n", blockIdx.x, threadIdx.x);
}

__global__ void halve_evens(int *out, const int *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    assert(in[i] % 2 == 0);
    out[i] = in[i] / 2;
}
