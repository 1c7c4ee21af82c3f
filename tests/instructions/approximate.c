/* Approximate maths: within the manual's error bounds, and exact at its corner cases. */
#include <math.h>

#include "instructions/table.h"

static bool is_corner(long double value) {
    return value == 0 || !isfinite(value);
}

static long double rounded(const variant *op, long double value) {
    return float_value(op->result, float_result(op, (real){value, false}).bits);
}

/* The step between subnormals is allowed for, since no result can be nearer. */
static outcome within(const variant *op, long double a, long double value, long double error) {
    outcome result = float_result(op, (real){value, false});
    if (is_corner(a) || !isfinite(value)) return result;
    result.near = value;
    result.tolerance = error + float_ulp(op->result, 0);
    return result;
}

static outcome within_relative(const variant *op, long double a, long double value,
                               long double log2_error) {
    return within(op, a, value, fabsl(value) * exp2l(log2_error));
}

/* Of the correctly rounded result. */
static outcome within_ulps(const variant *op, long double a, long double value, int ulps) {
    value = rounded(op, value);
    outcome result = within(op, a, value, 0);
    if (result.tolerance > 0) result.tolerance = ulps * float_ulp(op->result, value);
    return result;
}

static outcome reciprocal(const variant *op, const uint64_t *x) {
    long double a = float_operand(op, x, 0);
    return within_ulps(op, a, 1 / a, 1);
}

static outcome divide(const variant *op, const uint64_t *x) {
    long double a = float_operand(op, x, 0), b = float_operand(op, x, 1);
    if (has(op, "approx") && !is_corner(b)) {
        if (fabsl(b) < 0x1p-126L) return (outcome){.undefined = true};
        if (fabsl(b) > 0x1p126L) return float_result(op, (real){a * copysignl(0, b), false});
    }
    return within_ulps(op, is_corner(b) ? b : a, a / b, 2);
}

static outcome square_root(const variant *op, const uint64_t *x) {
    long double a = float_operand(op, x, 0);
    return within_relative(op, a, sqrtl(a), -23);
}

/* The manual gives no bound for f64. CUDA's rsqrt(), which is that instruction, has one ulp. */
static outcome reciprocal_root(const variant *op, const uint64_t *x) {
    long double a = float_operand(op, x, 0), value = 1 / sqrtl(a);
    return has(op, "f64") ? within_ulps(op, a, value, 1) : within_relative(op, a, value, -22.9L);
}

/* These read and write only the upper word, with its 20 bits of fraction. */
static outcome coarse_f64(const variant *op, const uint64_t *x) {
    uint64_t upper = x[0] & ~low_bits(32);
    long double a = float_operand(op, &upper, 0);
    if (isinf(a) && upper != x[0]) return (outcome){.undefined = true};
    return within_relative(op, a, 1 / (has(op, "rcp") ? a : sqrtl(a)), -19);
}

static outcome sine_or_cosine(const variant *op, const uint64_t *x) {
    long double a = float_operand(op, x, 0);
    if (isfinite(a) && fabsl(a) > 100 * M_PI) return (outcome){.undefined = true};
    long double error = exp2l(fabsl(a) <= 2 * M_PI ? -20.5L : -14.7L);
    return within(op, a, has(op, "sin") ? sinl(a) : cosl(a), error);
}

static outcome logarithm(const variant *op, const uint64_t *x) {
    long double a = float_operand(op, x, 0);
    if (a > 0.5L && a < 2) return within(op, a, log2l(a), 0x1p-22L);
    return within_relative(op, a, log2l(a), -22);
}

static outcome exponential(const variant *op, const uint64_t *x) {
    long double a = float_operand(op, x, 0);
    if (has(op, "f32")) return within_ulps(op, a, exp2l(a), 2);
    return within_relative(op, a, exp2l(a), op->result->exponent_bits == 5 ? -9.9L : -7);
}

static outcome hyperbolic_tangent(const variant *op, const uint64_t *x) {
    long double a = float_operand(op, x, 0);
    if (has(op, "f32")) return within_relative(op, a, tanhl(a), -11);
    return within(op, a, tanhl(a), exp2l(op->result->exponent_bits == 5 ? -10.987L : -8));
}

TEST(approximate_maths_is_within_its_documented_error) {
    static const row rows[] = {
        {"rcp.approx<|.ftz>.f32 r, a;", "T T", reciprocal},
        {"div.<approx|full><|.ftz>.f32 r, a, b;", "T T T", divide},
        {"sqrt.approx<|.ftz>.f32 r, a;", "T T", square_root},
        {"rsqrt.approx.<f32|ftz.f32|f64> r, a;", "T T", reciprocal_root},
        {"<rcp|rsqrt>.approx.ftz.f64 r, a;", "T T", coarse_f64},
        {"<sin|cos>.approx<|.ftz>.f32 r, a;", "T T", sine_or_cosine},
        {"lg2.approx<|.ftz>.f32 r, a;", "T T", logarithm},
        {"ex2.approx.<f32|ftz.f32|f16|f16x2> r, a;", "T T", exponential},
        {"tanh.approx.<f32|f16|f16x2> r, a;", "T T", hyperbolic_tangent},
    };
    check_table(rows, 75);
}

TEST(approximate_bf16_maths_is_within_its_documented_error) {
    static const row rows[] = {
        {"ex2.approx.ftz.bf16<|x2> r, a;", "T T", exponential},
        {"tanh.approx.bf16<|x2> r, a;", "T T", hyperbolic_tangent},
    };
    check_table(rows, 90);
}
