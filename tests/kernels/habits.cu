// The headers that a file written for nvcc includes without a thought.
#include <assert.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>

__host__ __device__ inline uint32_t high_word(uint64_t value) {
    return value >> 32;
}

__global__ void use_habits(int32_t *out, float one) {
    assert(out != NULL);
    out[0] = high_word(UINT64_MAX) == UINT32_MAX && sizeof(uintptr_t) == 8;
    out[1] = isinf(FLT_MAX * 2 * one) && one + FLT_EPSILON > one && -INFINITY < -DBL_MAX;
    out[2] = isnan(NAN * one) ? INT_MIN : 0;
    out[3] = std::int32_t(std::sqrt(one * 1e4f) * M_PI);
    out[4] = offsetof(float4, w);
}
