/* Narrow loads and stores, and atomics. Each works on a cell that starts as operand `a`. */
#include <string.h>

#include "instructions/table.h"

static outcome load_extended(const variant *op, const uint64_t *x) {
    return exactly(integer_value(type_named(op->words[2]), x[0]));
}

static outcome store_low_bits(const variant *op, const uint64_t *x) {
    uint64_t stored = low_bits(type_named(op->words[2])->bits);
    return exactly((x[0] & ~stored) | (x[1] & stored));
}

static outcome old_value(const variant *op, const uint64_t *x) {
    (void)op;
    return (outcome){.bits = x[0], .nan_bits_matter = true};
}

static outcome new_integer(const variant *op, const uint64_t *x) {
    wide old = integer_operand(op, x, 0), b = integer_operand(op, x, 1);
    if (has(op, "add")) return exactly(old + b);
    if (has(op, "min")) return exactly(old < b ? old : b);
    if (has(op, "max")) return exactly(old > b ? old : b);
    if (has(op, "inc")) return exactly(old >= b ? 0 : old + 1);
    if (has(op, "dec")) return exactly(old == 0 || old > b ? b : old - 1);
    if (has(op, "and")) return exactly(old & b);
    if (has(op, "or")) return exactly(old | b);
    if (has(op, "xor")) return exactly(old ^ b);
    if (has(op, "cas")) return exactly(old == b ? x[2] : old);
    return exactly(b);
}

static long double sum(const volatile long double *v) {
    return v[0] + v[1];
}

static outcome new_float(const variant *op, const uint64_t *x) {
    return float_computed(op, sum, float_operand(op, x, 0), float_operand(op, x, 1), 0);
}

/* In global memory, an f32 sum flushes its operands and its result. */
static outcome new_flushed_float(const variant *op, const uint64_t *x) {
    variant flushing = *op;
    strcpy(flushing.words[MOST_WORDS - 1], "ftz");
    return new_float(&flushing, x);
}

#define READ_GLOBAL " ld.global.b$ r, [global_cell];"
#define READ_SHARED " ld.shared.b$ r, [shared_cell];"

TEST(narrow_loads_extend_and_narrow_stores_spare_their_neighbours) {
    static const row rows[] = {
        {"ld.global.<s|u|b><8|16|32> r, [global_cell];", "b64 b64", load_extended},
        {"ld.shared.<s|u><8|16> r, [shared_cell];", "b32 b64", load_extended},
        {"ld.volatile.<s|u>8 r, [generic_<global|shared>_cell];", "b16 b64", load_extended},
        {"st.global.<u8|s16|b32> [global_cell], b;" READ_GLOBAL, "b64 b64 b64", store_low_bits},
        {"st.shared.<s8|u16|u32> [shared_cell], b;" READ_SHARED, "b64 b64 b32", store_low_bits},
    };
    check_table(rows, 75);
}

#define ARITHMETIC "<add.u32|add.s32|add.u64|inc.u32|dec.u32>"
#define EXTREMES "<min|max>.<s|u><32|64>"

TEST(an_integer_atomic_stores_the_new_value_and_returns_the_old) {
    static const row rows[] = {
        {"atom.global." ARITHMETIC " r, [global_cell], b;" READ_GLOBAL, "T T T", new_integer},
        {"atom.global." EXTREMES " r, [global_cell], b;" READ_GLOBAL, "T T T", new_integer},
        {"atom.global.<and|or|xor|exch>.b<32|64> r, [global_cell], b;" READ_GLOBAL, "T T T",
         new_integer},
        {"atom.global.cas.b<16|32|64> r, [global_cell], b, c;" READ_GLOBAL, "T T T T", new_integer},
        {"red.shared." ARITHMETIC " [shared_cell], b;" READ_SHARED, "T T T", new_integer},
        {"red.relaxed.cta." EXTREMES " [generic_shared_cell], b;" READ_SHARED, "T T T",
         new_integer},
        {"red.release.sys.<and|or|xor>.b32 [generic_global_cell], b;" READ_GLOBAL, "T T T",
         new_integer},
        {"atom.global." ARITHMETIC " r, [global_cell], b;", "T T T", old_value},
        {"atom.shared.<min.s32|max.u64|and.b32|or.b64|xor.b32|exch.b64> r, [shared_cell], b;",
         "T T T", old_value},
        {"atom.acq_rel.gpu.cas.b<16|32|64> r, [generic_shared_cell], b, c;", "T T T T", old_value},
    };
    check_table(rows, 75);
}

TEST(a_float_atomic_rounds_to_nearest_and_flushes_only_f32_in_global_memory) {
    static const row rows[] = {
        {"atom.global.add.f32 r, [global_cell], b;" READ_GLOBAL, "T T T", new_flushed_float},
        {"red.add.f32 [generic_global_cell], b;" READ_GLOBAL, "T T T", new_flushed_float},
        {"red.add.f32 [generic_shared_cell], b;" READ_SHARED, "T T T", new_float},
        {"atom.global.add.<f64|noftz.f16|noftz.f16x2> r, [global_cell], b;" READ_GLOBAL, "T T T",
         new_float},
        {"red.shared.add.<f32|f64|noftz.f16|noftz.f16x2> [shared_cell], b;" READ_SHARED, "T T T",
         new_float},
        {"atom.add.<f32|f64|noftz.f16|noftz.f16x2> r, [generic_global_cell], b;", "T T T",
         old_value},
    };
    check_table(rows, 75);
}

TEST(a_bf16_atomic_rounds_to_nearest) {
    static const row rows[] = {
        {"atom.global.add.noftz.bf16<|x2> r, [global_cell], b;" READ_GLOBAL, "T T T", new_float},
        {"atom.shared.add.noftz.bf16<|x2> r, [shared_cell], b;", "T T T", old_value},
    };
    check_table(rows, 90);
}

/* As contention.cu lays it out. */
typedef struct totals {
    uint64_t added, swapped;
    double f64;
    uint32_t wrapped, highest, exchanged, taken;
    float f32;
    uint16_t halves[2];
} totals;

TEST(atomics_lose_no_update_when_every_block_contends) {
    enum { THREADS = 1 << 17, F16_1024 = 0x6400 };
    fixture *f = fixture_open(NULL);
    gpurt_handle buffer = buffer_from(f, &(totals){0}, sizeof(totals));
    assert_ok(
        launch(f->work, kernel_in(f, "contention.cu", "contend"), THREADS, gpurt_inout(buffer)));
    const totals *got = read_back(f, buffer);
    assert_int_equal(got->added, (uint64_t)THREADS << 31);
    assert_int_equal(got->swapped, THREADS / 32);
    assert_true(got->f64 == THREADS && got->f32 == THREADS);
    assert_int_equal(got->wrapped, THREADS % 1000);
    assert_int_equal(got->highest, THREADS - 1);
    assert_int_equal(got->exchanged + got->taken, THREADS);
    assert_true(got->halves[0] == F16_1024 && got->halves[1] == F16_1024);
    fixture_close(f);
}
