#include "instructions/types.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "harness/harness.h"

_Static_assert(LDBL_MANT_DIG >= 64, "the references need a long double wider than f64");

static const type types[] = {
    {"pred", UNSIGNED, 1, 1, 0, 0, false},   {"position", POSITION, 32, 1, 0, 0, false},
    {"b8", UNSIGNED, 8, 1, 0, 0, false},     {"b16", UNSIGNED, 16, 1, 0, 0, false},
    {"b32", UNSIGNED, 32, 1, 0, 0, false},   {"b64", UNSIGNED, 64, 1, 0, 0, false},
    {"u8", UNSIGNED, 8, 1, 0, 0, false},     {"s8", SIGNED, 8, 1, 0, 0, false},
    {"u16", UNSIGNED, 16, 1, 0, 0, false},   {"s16", SIGNED, 16, 1, 0, 0, false},
    {"u32", UNSIGNED, 32, 1, 0, 0, false},   {"s32", SIGNED, 32, 1, 0, 0, false},
    {"u64", UNSIGNED, 64, 1, 0, 0, false},   {"s64", SIGNED, 64, 1, 0, 0, false},
    {"u16x2", UNSIGNED, 16, 2, 0, 0, false}, {"s16x2", SIGNED, 16, 2, 0, 0, false},
    {"f16", FLOATING, 16, 1, 5, 10, false},  {"f16x2", FLOATING, 16, 2, 5, 10, false},
    {"bf16", FLOATING, 16, 1, 8, 7, false},  {"bf16x2", FLOATING, 16, 2, 8, 7, false},
    {"f32", FLOATING, 32, 1, 8, 23, false},  {"f64", FLOATING, 64, 1, 11, 52, false},
    {"tf32", FLOATING, 32, 1, 8, 10, false}, {"e4m3x2", FLOATING, 8, 2, 4, 3, true},
    {"e5m2x2", FLOATING, 8, 2, 5, 2, false},
};

const type *type_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, name) == 0) return &types[i];
    return NULL;
}

const type *type_widened(const type *narrow) {
    if (narrow->kind == SIGNED) return type_named(narrow->bits == 16 ? "s32" : "s64");
    return type_named(narrow->bits == 16 ? "u32" : "u64");
}

/* ---- Integers ----------------------------------------------------------- */

uint64_t low_bits(int count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

wide integer_value(const type *type, uint64_t bits) {
    wide value = bits & low_bits(type->bits), range = (wide)1 << type->bits;
    return type->kind == SIGNED && value >= range / 2 ? value - range : value;
}

wide integer_clamped(const type *type, wide value) {
    wide most = low_bits(type->bits - (type->kind == SIGNED));
    wide least = type->kind == SIGNED ? -most - 1 : 0;
    return value < least ? least : value > most ? most : value;
}

/* ---- Floating point ----------------------------------------------------- */

static int bias(const type *type) {
    return (1 << (type->exponent_bits - 1)) - 1;
}

/* tf32 leaves its lowest bits unused. */
static int padding(const type *type) {
    return type->bits - 1 - type->exponent_bits - type->fraction_bits;
}

/* The code after the largest number's: an infinity, or else the NaN. */
static uint64_t first_non_finite(const type *type) {
    if (type->lacks_infinity) return low_bits(type->bits - 1);
    return low_bits(type->exponent_bits) << type->fraction_bits;
}

static int exponent_of(const type *type, long double value) {
    return fabsl(value) < float_least_normal(type) ? 1 - bias(type) : ilogbl(value);
}

long double float_least_normal(const type *type) {
    return ldexpl(1, 1 - bias(type));
}

long double float_largest(const type *type) {
    return float_value(type, (first_non_finite(type) - 1) << padding(type));
}

long double float_ulp(const type *type, long double value) {
    return ldexpl(1, exponent_of(type, value) - type->fraction_bits);
}

long double float_flushed(const type *type, long double value) {
    return fabsl(value) < float_least_normal(type) ? copysignl(0, value) : value;
}

long double float_value(const type *type, uint64_t bits) {
    uint64_t code = (bits & low_bits(type->bits - 1)) >> padding(type);
    long double sign = bits >> (type->bits - 1) & 1 ? -1 : 1;
    if (code == first_non_finite(type) && !type->lacks_infinity) return sign * INFINITY;
    if (code >= first_non_finite(type)) return copysignl(NAN, sign);
    int field = (int)(code >> type->fraction_bits);
    uint64_t significand = code & low_bits(type->fraction_bits);
    if (field > 0) significand |= UINT64_C(1) << type->fraction_bits;
    return sign * ldexpl(significand, (field > 0 ? field : 1) - bias(type) - type->fraction_bits);
}

static bool rounds_outward(rounding mode, long double value) {
    return mode == (signbit(value) ? DOWNWARD : UPWARD);
}

long double round_to_integer(real number, rounding mode) {
    if (!isfinite(number.value)) return number.value;
    long double whole = floorl(fabsl(number.value)), rest = fabsl(number.value) - whole;
    bool outward = (rest > 0 || number.inexact) && rounds_outward(mode, number.value);
    if (mode == NEAREST_AWAY) outward = rest >= 0.5L;
    if (mode == NEAREST_EVEN)
        outward = rest > 0.5L || (rest == 0.5L && (number.inexact || fmodl(whole, 2) == 1));
    return copysignl(whole + outward, number.value);
}

/* Codes count the type's numbers upward, so a significand that rounds up carries into the
 * exponent by itself. */
static uint64_t magnitude_code(const type *type, real number, rounding mode) {
    uint64_t infinite = first_non_finite(type);
    if (isinf(number.value)) return infinite;
    real in_ulps = {number.value / float_ulp(type, number.value), number.inexact};
    unsigned_wide binades = (unsigned)(exponent_of(type, number.value) + bias(type) - 1);
    unsigned_wide code =
        (binades << type->fraction_bits) + (uint64_t)fabsl(round_to_integer(in_ulps, mode));
    if (code < infinite) return (uint64_t)code;
    bool to_nearest = mode == NEAREST_EVEN || mode == NEAREST_AWAY;
    return to_nearest || rounds_outward(mode, number.value) ? infinite : infinite - 1;
}

uint64_t float_bits(const type *type, real number, rounding mode) {
    if (isnan(number.value)) return low_bits(type->bits - 1);
    uint64_t sign = signbit(number.value) ? UINT64_C(1) << (type->bits - 1) : 0;
    return sign | magnitude_code(type, number, mode) << padding(type);
}
