// Cases that random kernels seldom reach, in the terms of frame.cu. Each must stay in the vector
// form to the end of some block, and none may fault.

KERNEL(an_index_taken_as_a_float_steps_in_its_bits) {
    BEGIN;
    f = 3 * __uint_as_float(threadIdx.x + p);
    d = 3 * __longlong_as_double(threadIdx.x);
    END;
}

KERNEL(far_apart_lanes_load_vectors) {
    BEGIN;
    const uint4 *rows = (const uint4 *)(((u64)(in - INPUT_REACH) + 15) / 16 * 16);
    uint4 up = rows[threadIdx.x * 64], down = rows[(1023 - (i64)threadIdx.x) * 8];
    a += up.x + 3 * up.y + 5 * up.z + 7 * up.w;
    b += down.x + 3 * down.y + 5 * down.z + 7 * down.w;
    END;
}
