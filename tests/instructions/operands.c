#include "instructions/operands.h"

#include <math.h>

/* The exponents near which some type's range or precision ends. */
static const int limits[] = {-1023, -512, -149, -133, -127, -64, -24, -15, -9,  -6,
                             7,     8,    15,   16,   23,   31,  52,  63,  127, 1023};

typedef struct edges {
    uint64_t values[32];
    size_t count;
} edges;

static void add_edge(edges *edges, uint64_t value) {
    assert_true(edges->count < COUNT_OF(edges->values));
    edges->values[edges->count++] = value;
}

static void add_float_edges(edges *edges, const type *type) {
    long double least = float_ulp(type, 0), normal = float_least_normal(type);
    long double ulp = float_ulp(type, 1), largest = float_largest(type);
    const long double magnitudes[] = {0,           least,   normal - least, normal, ulp / 2, 0.5L,
                                      1 - ulp / 2, 1,       1 + ulp,        1.5L,   2.5L,    3,
                                      largest,     INFINITY};
    uint64_t sign = UINT64_C(1) << (type->bits - 1);
    for (size_t i = 0; i < COUNT_OF(magnitudes); i++) {
        uint64_t bits = float_bits(type, (real){magnitudes[i], false}, NEAREST_EVEN);
        add_edge(edges, bits);
        add_edge(edges, bits | sign);
    }
    uint64_t signalling_nan = edges->values[edges->count - 1] | 1;
    add_edge(edges, signalling_nan);
    add_edge(edges, sign - 1);
}

static void add_integer_edges(edges *edges, const type *type) {
    uint64_t top = UINT64_C(1) << (type->bits - 1), half = UINT64_C(1) << type->bits / 2;
    const uint64_t values[] = {0, 1, 2, 7, half - 1, half, top - 2, top - 1, 0x0123456789abcdef};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        add_edge(edges, values[i] & low_bits(type->bits));
        add_edge(edges, ~values[i] & low_bits(type->bits));
    }
}

static edges edges_of(const type *type) {
    if (type->bits == 1) return (edges){{0, 1}, 2};
    if (type->kind == POSITION)
        return (edges){{0, 1, 7, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 257, 0x10000,
                        0x80000000, UINT32_MAX},
                       18};
    edges edges = {0};
    (type->kind == FLOATING ? add_float_edges : add_integer_edges)(&edges, type);
    return edges;
}

/* The high halves of two steps of a linear congruential generator. */
static uint64_t random_bits(uint64_t *state) {
    uint64_t bits = 0;
    for (int i = 0; i < 2; i++) {
        *state = *state * 6364136223846793005 + 1442695040888963407;
        bits = bits << 32 | *state >> 32;
    }
    return bits;
}

static int random_below(uint64_t *state, int limit) {
    return (int)(random_bits(state) % (uint64_t)limit);
}

/* Ends in a run of zeros, give or take one: some narrower type has a tie there. */
static uint64_t random_digits(uint64_t *state, int bits) {
    uint64_t digits = random_bits(state) & low_bits(bits);
    digits &= ~low_bits(random_below(state, bits + 1));
    return (digits + (uint64_t)random_below(state, 3) - 1) & low_bits(bits);
}

/* Half of them are of ordinary size. The rest lie where some type's range ends. */
static uint64_t random_float(uint64_t *state, const type *type) {
    int exponent = random_below(state, 13) - 6;
    if (random_below(state, 2))
        exponent = limits[random_below(state, COUNT_OF(limits))] + random_below(state, 3) - 1;
    int top_field = (1 << type->exponent_bits) - 1, field = exponent + top_field / 2;
    if (field < 0 || field > top_field) field = random_below(state, top_field + 1);
    uint64_t sign = (uint64_t)random_below(state, 2) << (type->bits - 1);
    return sign | (uint64_t)field << type->fraction_bits |
           random_digits(state, type->fraction_bits);
}

static uint64_t random_value(uint64_t *state, const type *type) {
    if (type->kind == FLOATING) return random_float(state, type);
    if (type->kind == POSITION) return (uint64_t)random_below(state, 70);
    int length = random_below(state, 2) ? type->bits : 1 + random_below(state, type->bits);
    uint64_t value = random_digits(state, length);
    return (random_below(state, 4) == 0 ? -value : value) & low_bits(type->bits);
}

/* Each power of two near a limit, the ties of narrower types just below it, and the neighbours
 * of all these. */
static tuple *add_float_limits(const type *type, tuple *out) {
    static const int precisions[] = {3, 4, 8, 11, 24, 64};
    for (size_t i = 0; i < 3 * COUNT_OF(limits); i++) {
        for (size_t p = 0; p < COUNT_OF(precisions); p++) {
            long double tie =
                ldexpl(1 - ldexpl(1, -precisions[p] - 1), limits[i / 3] + (int)(i % 3) - 1);
            uint64_t bits = float_bits(type, (real){tie, false}, NEAREST_EVEN);
            for (uint64_t k = 0; k < 6; k++)
                out++->x[0] =
                    ((bits + k / 2 - 1) ^ k % 2 << (type->bits - 1)) & low_bits(type->bits);
        }
    }
    return out;
}

/* Each power of two, of either sign, and its neighbours. */
static tuple *add_integer_limits(const type *type, tuple *out) {
    for (int power = 0; power < type->bits; power++) {
        for (uint64_t k = 0; k < 6; k++) {
            uint64_t value = (UINT64_C(1) << power) + k / 2 - 1;
            out++->x[0] = (k % 2 ? -value : value) & low_bits(type->bits);
        }
    }
    return out;
}

size_t operands_make(const variant *op, tuple *out) {
    edges all[MOST_OPERANDS];
    size_t combinations = 1, count = 0;
    for (int i = 0; i < op->operand_count; i++) {
        all[i] = edges_of(op->operands[i]);
        combinations *= all[i].count;
    }
    uint64_t state = 1;
    for (; count < combinations && count < MOST_EDGE_TUPLES; count++) {
        uint64_t choice = combinations <= MOST_EDGE_TUPLES ? count : random_bits(&state);
        for (int i = 0; i < op->operand_count; choice /= all[i++].count)
            out[count].x[i] = all[i].values[choice % all[i].count];
    }
    if (op->operand_count == 1) {
        const type *type = op->operands[0];
        count = (size_t)((type->kind == FLOATING ? add_float_limits
                                                 : add_integer_limits)(type, out + count) -
                         out);
    }
    for (size_t end = count + RANDOM_TUPLES; count < end; count++)
        for (int i = 0; i < op->operand_count; i++)
            out[count].x[i] = random_value(&state, op->operands[i]);
    return count;
}
