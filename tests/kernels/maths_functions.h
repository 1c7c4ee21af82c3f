/* X(name, lowest input, highest input): functions that C and CUDA both have. The kernels call
 * each in float and in double. */
#ifndef GPURT_TESTS_KERNELS_MATHS_FUNCTIONS_H
#define GPURT_TESTS_KERNELS_MATHS_FUNCTIONS_H

/* clang-format off */
#define MATHS_FUNCTIONS(X) \
    X(sqrt, 0, 1e6) X(cbrt, -1e3, 1e3) X(exp, -80, 80) X(exp2, -120, 120) \
    X(expm1, -1, 1) X(log, 1e-3, 1e6) X(log2, 1e-3, 4) X(log1p, -0.9, 2) \
    X(sin, -10, 10) X(cos, -1e9, 1e9) X(tan, -1.5, 1.5) X(asin, -1, 1) \
    X(atan, -50, 50) X(sinh, -9, 9) X(tanh, -9, 9) X(erf, -4, 4) \
    X(tgamma, 0.5, 20) X(floor, -99, 99) X(round, -99, 99) X(rint, -99, 99)
/* clang-format on */

#endif
