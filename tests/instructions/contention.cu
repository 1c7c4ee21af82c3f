struct Totals {
    unsigned long long added, swapped;
    double f64;
    unsigned wrapped, highest, exchanged, taken;
    float f32;
    unsigned short halves[2];
};

__device__ void increment_by_swapping(unsigned long long *total) {
    for (unsigned long long guess = 0, found; (found = atomicCAS(total, guess, guess + 1)) != guess;)
        guess = found;
}

__global__ void contend(Totals *totals) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&totals->added, 1ull << 31);
    atomicAdd(&totals->f64, 1.0);
    atomicAdd(&totals->f32, 1.0f);
    atomicInc(&totals->wrapped, 999);
    atomicMax(&totals->highest, i);
    atomicAdd(&totals->taken, atomicExch(&totals->exchanged, 1));
    if (i % 32 == 0) increment_by_swapping(&totals->swapped);

    // An f16 counts exactly only up to 2048. The two share a word.
    const unsigned short one = 0x3c00;
    if (i % 64 == 0)
        asm volatile("red.add.noftz.f16 [%0], %1;" ::"l"(&totals->halves[i / 64 % 2]), "h"(one)
                     : "memory");
}
