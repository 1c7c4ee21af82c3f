// Every way to declare a kernel. Each stores a number of its own.

extern "C" __global__ void unmangled(int *out) {
    *out = 1;
}

__global__ void mangled(int *out) {
    *out = 2;
}

static __global__ void file_local(int *out) {
    *out = 3;
}

namespace {
__global__ void anonymous(int *out) {
    *out = 4;
}
} // namespace

namespace ops {
__global__ void mangled(int *out) {
    *out = 5;
}

namespace detail {
__global__ void nested(int *out) {
    *out = 6;
}
} // namespace detail

template <typename T, int N = 1> __global__ void size_of(int *out) {
    *out = N * sizeof(T);
}
} // namespace ops
