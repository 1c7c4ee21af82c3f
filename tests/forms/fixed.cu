// Cases that random kernels seldom reach, in the terms of frame.cu. Each must stay in the vector
// form to the end of some block, and none may fault.

KERNEL(an_index_taken_as_a_float_steps_in_its_bits) {
    BEGIN;
    f = 3 * __uint_as_float(threadIdx.x + p);
    d = 3 * __longlong_as_double(threadIdx.x);
    END;
}

// Shown how far apart these lanes are, gcc takes longer than a test may.
KERNEL(far_apart_lanes_load_vectors_for_much_arithmetic) {
    BEGIN;
    const uint4 *row = (const uint4 *)(((u64)(in - INPUT_REACH) + 15) / 16 * 16) + threadIdx.x * 64;
#pragma unroll
    for (int n = 0; n < 16; n++) {
        uint4 words = row[n];
        f += exp2f((i8)words.x) * exp2f((i8)words.y) + exp2f((i8)words.z) * exp2f((i8)words.w);
    }
    END;
}
