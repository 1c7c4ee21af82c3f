/* Comparison and selection. */
#include <math.h>

#include "instructions/table.h"

enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

/* A long double holds any integer operand too. */
static long double value_of(const variant *op, const uint64_t *x, int index) {
    if (op->operands[index]->kind == FLOATING) return float_operand(op, x, index);
    return (long double)integer_operand(op, x, index);
}

static bool relation_holds(const variant *op, const uint64_t *x) {
    static const struct {
        const char *name;
        int orders;
    } relations[] = {
        {"eq", EQUAL},
        {"equ", UNORDERED | EQUAL},
        {"ne", LESS | GREATER},
        {"neu", UNORDERED | LESS | GREATER},
        {"lt", LESS},
        {"ltu", UNORDERED | LESS},
        {"le", LESS | EQUAL},
        {"leu", UNORDERED | LESS | EQUAL},
        {"gt", GREATER},
        {"gtu", UNORDERED | GREATER},
        {"ge", GREATER | EQUAL},
        {"geu", UNORDERED | GREATER | EQUAL},
        {"lo", LESS},
        {"ls", LESS | EQUAL},
        {"hi", GREATER},
        {"hs", GREATER | EQUAL},
        {"nan", UNORDERED},
        {"num", LESS | EQUAL | GREATER},
    };
    long double a = value_of(op, x, 0), b = value_of(op, x, 1);
    int order = a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
    for (size_t i = 0; i < COUNT_OF(relations); i++)
        if ((relations[i].orders & order) != 0 && has(op, relations[i].name)) return true;
    return false;
}

/* Truth is 1.0 in a float, and all ones in anything else. */
static outcome truth(const variant *op, bool relation, bool c) {
    if (has(op, "and")) relation &= c;
    if (has(op, "or")) relation |= c;
    if (has(op, "xor")) relation ^= c;
    if (op->result->kind == FLOATING) return float_result(op, (real){relation, false});
    return exactly(relation ? -1 : 0);
}

static outcome compare(const variant *op, const uint64_t *x) {
    return truth(op, relation_holds(op, x), x[2]);
}

static outcome compare_with_not_c(const variant *op, const uint64_t *x) {
    return truth(op, relation_holds(op, x), !x[2]);
}

static outcome second_predicate(const variant *op, const uint64_t *x) {
    return truth(op, !relation_holds(op, x), x[2]);
}

static outcome select_if(const variant *op, const uint64_t *x) {
    bool first = has(op, "slct") ? value_of(op, x, 2) >= 0 : x[2];
    return (outcome){.bits = first ? x[0] : x[1], .nan_bits_matter = true};
}

/* Zero counts as normal. */
static outcome classify(const variant *op, const uint64_t *x) {
    long double a = float_operand(op, x, 0);
    bool subnormal = isfinite(a) && float_flushed(op->operands[0], a) != a;
    if (has(op, "finite")) return exactly(isfinite(a) != 0);
    if (has(op, "infinite")) return exactly(isinf(a) != 0);
    if (has(op, "number")) return exactly(!isnan(a));
    if (has(op, "notanumber")) return exactly(isnan(a) != 0);
    return exactly(has(op, "subnormal") ? subnormal : isfinite(a) && !subnormal);
}

#define FLOAT_RELATIONS "<eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan>"
/* Spreads the two predicates over the lanes of `r`. */
#define TO_LANES " selp.b16 h0, -1, 0, p; selp.b16 h1, -1, 0, q; mov.b32 r, {h0, h1};"

TEST(comparisons_and_selections_order_every_pair_of_edge_values) {
    static const row rows[] = {
        {"setp.<eq|ne>.b<16|32|64> r, a, b;", "pred T T", compare},
        {"setp.<eq|ne|lt|le|gt|ge>.<s|u><16|32|64> r, a, b;", "pred T T", compare},
        {"setp.<lo|ls|hi|hs>.u<16|32|64> r, a, b;", "pred T T", compare},
        {"setp." FLOAT_RELATIONS ".<f16|f32|f64> r, a, b;", "pred T T", compare},
        {"setp.<eq|ltu>.ftz.<f16|f32> r, a, b;", "pred T T", compare},
        {"setp.<eq|lt|geu|nan>.f16x2 p|q, a, b;" TO_LANES, "u16x2 T T", compare},
        {"setp.lt.<and|or|xor>.<s32|f32> r, a, b, c;", "pred T T pred", compare},
        {"setp.lt.<and|or|xor>.u64 r, a, b, !c;", "pred T T pred", compare_with_not_c},
        {"setp.le.<s32|f64> p|r, a, b;", "pred T T", second_predicate},
        {"setp.gt.<and|or|xor>.f32 p|r, a, b, c;", "pred T T pred", second_predicate},
        {"set.<eq|lt>.<u32|s32|f32>.<s16|u64|f32|f64> r, a, b;", "D T T", compare},
        {"set.gtu.<and|or|xor>.ftz.u32.f32 r, a, b, c;", "D T T pred", compare},
        {"set.<le|neu>.<f16.f16|f16.f32|u16.f16|u32.f16|f16x2.f16x2> r, a, b;", "D T T", compare},
        {"set.<le|neu>.u32.f16x2 r, a, b;", "u16x2 T T", compare},
        {"selp.<b16|s32|u64|f32|f64> r, a, b, c;", "T T T pred", select_if},
        {"mov.b32 r, b; @c mov.b32 r, a;", "T T T pred", select_if},
        {"mov.b64 r, a; @!c mov.b64 r, b;", "T T T pred", select_if},
        {"slct.<u16|b32|f64>.<s32|f32> r, a, b, c;", "D D D T", select_if},
        {"slct.ftz.u32.f32 r, a, b, c;", "D D D T", select_if},
        {"testp.<finite|infinite|number|notanumber|normal|subnormal>.f<32|64> r, a;", "pred T",
         classify},
    };
    check_table(rows, 75);
}

TEST(bf16_comparisons_order_every_pair_of_edge_values) {
    static const row rows[] = {
        {"setp." FLOAT_RELATIONS ".bf16 r, a, b;", "pred T T", compare},
        {"setp.<eq|ltu>.bf16x2 p|q, a, b;" TO_LANES, "u16x2 T T", compare},
        {"set.<le|neu>.<bf16.f32|u32.bf16|bf16x2.bf16x2> r, a, b;", "D T T", compare},
        {"set.<le|neu>.u32.bf16x2 r, a, b;", "u16x2 T T", compare},
    };
    check_table(rows, 90);
}
