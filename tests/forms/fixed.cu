// Cases that random kernels seldom reach, in the terms of frame.cu. Each must stay in the vector
// form to the end of some block, and none may fault.

KERNEL(an_index_taken_as_a_float_steps_in_its_bits) {
    BEGIN;
    f = 3 * __uint_as_float(threadIdx.x + p);
    d = 3 * __longlong_as_double(threadIdx.x);
    END;
}
