/* Tangled control flow, compiled both as CUDA and as the C that it is checked against. */
#ifndef GPURT_TESTS_KERNELS_WANDER_H
#define GPURT_TESTS_KERNELS_WANDER_H

#ifdef __CUDACC__
__device__
#endif
    static inline unsigned
    wander(unsigned n) {
    unsigned trail = n;
    /* A loop with two ways in, which no structured statement can express. */
    if (n % 5 == 0) goto inside;
    while (n > 1) {
        n = n % 2 ? 3 * n + 1 : n / 2;
    inside:
        switch (n % 11) {
        case 0: trail += n / 3; break;
        case 1: trail ^= n << 7; continue;
        case 2: trail *= 31; break;
        case 3: trail -= n * n; break;
        case 4: trail = trail >> 3 | trail << 29; break;
        case 5:
            for (unsigned i = 0; i < n % 7; i++) trail += trail >> i;
            break;
        case 6:
            if (trail % 13 == 0) return ~trail;
            break;
        default: trail++;
        }
        if (trail % 101 == 0) break;
    }
    return trail;
}

#endif
