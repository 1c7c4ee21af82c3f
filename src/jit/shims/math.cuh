#ifndef __GPURT_MATH
#define __GPURT_MATH

// NVRTC has the functions built in, for float and for double. This adds the rest of <cmath>.

#include <limits.h>

#ifndef INFINITY
#define INFINITY __INFINITY__
#endif
#ifndef NAN
#define NAN __NAN__
#endif
#define HUGE_VAL ((double)__INFINITY__)
#define HUGE_VALF __INFINITY__

#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif

// Integers, and a mix of types, are computed as double: sqrt(2), fmax(x, 0.0) of a float x.
template <class T> struct __gpurt_number {};
#define __GPURT_NUMBER(T) template <> struct __gpurt_number<T> { typedef double real; };
__GPURT_NUMBER(bool) __GPURT_NUMBER(char) __GPURT_NUMBER(signed char) __GPURT_NUMBER(unsigned char)
__GPURT_NUMBER(short) __GPURT_NUMBER(unsigned short) __GPURT_NUMBER(int) __GPURT_NUMBER(unsigned)
__GPURT_NUMBER(long) __GPURT_NUMBER(unsigned long) __GPURT_NUMBER(long long)
__GPURT_NUMBER(unsigned long long) __GPURT_NUMBER(float) __GPURT_NUMBER(double)

#define __GPURT_UNARY(f) \
    template <class T> __device__ inline typename __gpurt_number<T>::real f(T x) { \
        return f((double)x); \
    }
__GPURT_UNARY(acos) __GPURT_UNARY(acosh) __GPURT_UNARY(asin) __GPURT_UNARY(asinh)
__GPURT_UNARY(atan) __GPURT_UNARY(atanh) __GPURT_UNARY(cbrt) __GPURT_UNARY(ceil) __GPURT_UNARY(cos)
__GPURT_UNARY(cosh) __GPURT_UNARY(erf) __GPURT_UNARY(erfc) __GPURT_UNARY(exp) __GPURT_UNARY(exp2)
__GPURT_UNARY(expm1) __GPURT_UNARY(fabs) __GPURT_UNARY(floor) __GPURT_UNARY(lgamma)
__GPURT_UNARY(log) __GPURT_UNARY(log10) __GPURT_UNARY(log1p) __GPURT_UNARY(log2) __GPURT_UNARY(logb)
__GPURT_UNARY(nearbyint) __GPURT_UNARY(rint) __GPURT_UNARY(round) __GPURT_UNARY(sin)
__GPURT_UNARY(sinh) __GPURT_UNARY(sqrt) __GPURT_UNARY(tan) __GPURT_UNARY(tanh) __GPURT_UNARY(tgamma)
__GPURT_UNARY(trunc)

#define __GPURT_BINARY(f) \
    template <class T, class U> \
    __device__ inline typename __gpurt_number<T>::real \
    f(T x, U y, typename __gpurt_number<U>::real * = 0) { \
        return f((double)x, (double)y); \
    }
__GPURT_BINARY(atan2) __GPURT_BINARY(copysign) __GPURT_BINARY(fdim) __GPURT_BINARY(fmax)
__GPURT_BINARY(fmin) __GPURT_BINARY(fmod) __GPURT_BINARY(hypot) __GPURT_BINARY(nextafter)
__GPURT_BINARY(pow) __GPURT_BINARY(remainder)

namespace std {
using ::abs; using ::isfinite; using ::isinf; using ::isnan; using ::signbit; using ::acos;
using ::acosf; using ::acosh; using ::acoshf; using ::asin; using ::asinf; using ::asinh;
using ::asinhf; using ::atan; using ::atanf; using ::atan2; using ::atan2f; using ::atanh;
using ::atanhf; using ::cbrt; using ::cbrtf; using ::ceil; using ::ceilf; using ::copysign;
using ::copysignf; using ::cos; using ::cosf; using ::cosh; using ::coshf; using ::erf;
using ::erff; using ::erfc; using ::erfcf; using ::exp; using ::expf; using ::exp2; using ::exp2f;
using ::expm1; using ::expm1f; using ::fabs; using ::fabsf; using ::fdim; using ::fdimf;
using ::floor; using ::floorf; using ::fma; using ::fmaf; using ::fmax; using ::fmaxf; using ::fmin;
using ::fminf; using ::fmod; using ::fmodf; using ::frexp; using ::frexpf; using ::hypot;
using ::hypotf; using ::ilogb; using ::ilogbf; using ::ldexp; using ::ldexpf; using ::lgamma;
using ::lgammaf; using ::llrint; using ::llrintf; using ::llround; using ::llroundf; using ::log;
using ::logf; using ::log10; using ::log10f; using ::log1p; using ::log1pf; using ::log2;
using ::log2f; using ::logb; using ::logbf; using ::lrint; using ::lrintf; using ::lround;
using ::lroundf; using ::modf; using ::modff; using ::nan; using ::nanf; using ::nearbyint;
using ::nearbyintf; using ::nextafter; using ::nextafterf; using ::pow; using ::powf;
using ::remainder; using ::remainderf; using ::remquo; using ::remquof; using ::rint; using ::rintf;
using ::round; using ::roundf; using ::scalbln; using ::scalblnf; using ::scalbn; using ::scalbnf;
using ::sin; using ::sinf; using ::sinh; using ::sinhf; using ::sqrt; using ::sqrtf; using ::tan;
using ::tanf; using ::tanh; using ::tanhf; using ::tgamma; using ::tgammaf; using ::trunc;
using ::truncf;
}

#endif
