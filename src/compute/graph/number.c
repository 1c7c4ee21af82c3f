#include "compute/graph/number.h"

#include <math.h>
#include <string.h>

typedef union element {
    uint16_t half;
    float f32;
    double f64;
    int32_t i32;
    uint32_t bits;
    uint8_t flag;
} element;

/* To nearest, ties to even, in a format whose finite values lie below 2^`range`. */
static double round_to_format(double value, int precision, int range) {
    if (!isfinite(value)) return value;
    int exponent = 0;
    frexp(value, &exponent);
    int last_place = MAX(exponent, 3 - range) - precision;
    double rounded = ldexp(nearbyint(ldexp(value, -last_place)), last_place);
    return fabs(rounded) < ldexp(1, range) ? rounded : copysign(INFINITY, value);
}

double number_cast(uint32_t dtype, double value) {
    switch (dtype) {
    case GPURT_DTYPE_F16: return round_to_format(value, 11, 16);
    case GPURT_DTYPE_BF16: return round_to_format(value, 8, 128);
    case GPURT_DTYPE_F32: return round_to_format(value, 24, 128);
    case GPURT_DTYPE_I32:
        return isnan(value) ? 0 : (int32_t)fmin(fmax(value, INT32_MIN), INT32_MAX);
    case GPURT_DTYPE_BOOL: return value != 0;
    default: return value;
    }
}

static double decode_f16(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 ? -size : size;
}

static uint16_t encode_f16(double value) {
    element size = {.f32 = (float)fabs(value)};
    uint32_t bits = 0x7C00;
    if (size.f32 < 0x1p-14F) {
        bits = (uint32_t)(size.f32 * 0x1p24F);
    } else if (isfinite(value)) {
        bits = (size.bits >> 13) - ((127 - 15) << 10);
    }
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

double number_read(uint32_t dtype, const void *elements, size_t index) {
    element item = {.f64 = 0};
    memcpy(&item, (const char *)elements + index * dtype_size(dtype), dtype_size(dtype));
    switch (dtype) {
    case GPURT_DTYPE_F16: return decode_f16(item.half);
    case GPURT_DTYPE_BF16: return (element){.bits = (uint32_t)item.half << 16}.f32;
    case GPURT_DTYPE_F32: return item.f32;
    case GPURT_DTYPE_I32: return item.i32;
    case GPURT_DTYPE_BOOL: return item.flag != 0;
    default: return item.f64;
    }
}

void number_write(uint32_t dtype, void *elements, size_t index, double value) {
    element item = {.f64 = value};
    switch (dtype) {
    case GPURT_DTYPE_F16: item.half = encode_f16(value); break;
    case GPURT_DTYPE_BF16: item.half = (uint16_t)((element){.f32 = (float)value}.bits >> 16); break;
    case GPURT_DTYPE_F32: item.f32 = (float)value; break;
    case GPURT_DTYPE_I32: item.i32 = (int32_t)value; break;
    case GPURT_DTYPE_BOOL: item.flag = value != 0; break;
    default: break;
    }
    memcpy((char *)elements + index * dtype_size(dtype), &item, dtype_size(dtype));
}
