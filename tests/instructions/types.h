/* PTX's types, and exact arithmetic on them that shares no code with the library. */
#ifndef GPURT_TESTS_INSTRUCTIONS_TYPES_H
#define GPURT_TESTS_INSTRUCTIONS_TYPES_H

#include <stdbool.h>
#include <stdint.h>

/* Holds any integer operand, and the bits of any product. */
__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 unsigned_wide;

typedef enum type_kind {
    UNSIGNED,
    SIGNED,
    FLOATING,
    POSITION, /* An unsigned shift count, bit position or length. */
} type_kind;

typedef struct type {
    const char *name;
    type_kind kind;
    int bits; /* Of one lane. */
    int lanes;
    int exponent_bits, fraction_bits;
    bool lacks_infinity; /* Its top exponent holds numbers, and one NaN. */
} type;

/* NULL if the word names none. */
const type *type_named(const char *name);
const type *type_widened(const type *narrow);

uint64_t low_bits(int count);
wide integer_value(const type *type, uint64_t bits);
/* The nearest value that the type can hold. */
wide integer_clamped(const type *type, wide value);

typedef enum rounding { NEAREST_EVEN, NEAREST_AWAY, TOWARD_ZERO, DOWNWARD, UPWARD } rounding;

/* A real number. A long double has at least 64 bits, so this rounds correctly to any PTX type. */
typedef struct real {
    long double value; /* Rounded toward zero. */
    bool inexact;
} real;

long double round_to_integer(real number, rounding mode);
long double float_value(const type *type, uint64_t bits);
/* Any NaN gives the canonical one. */
uint64_t float_bits(const type *type, real number, rounding mode);
long double float_largest(const type *type);
long double float_least_normal(const type *type);
/* The gap between the type's numbers of this magnitude. */
long double float_ulp(const type *type, long double value);
/* A subnormal becomes a zero of its sign. */
long double float_flushed(const type *type, long double value);

#endif
