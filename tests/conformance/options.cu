// Which kernels are here, and what they write, depends on how they are asked for.
#include "options.cuh"

namespace ops {
template <int Factor> __global__ void scaled(int *out) {
    *out = Factor * VALUE + from_header;
}
} // namespace ops

__global__ void plain(int *out) {
    *out = VALUE;
}
