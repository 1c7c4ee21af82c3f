/* The values that a variant is tried on. They are the same in every run. */
#ifndef GPURT_TESTS_INSTRUCTIONS_OPERANDS_H
#define GPURT_TESTS_INSTRUCTIONS_OPERANDS_H

#include "instructions/table.h"

enum {
    MOST_EDGE_TUPLES = 6000,
    RANDOM_TUPLES = 2000,
    MOST_TUPLES = MOST_EDGE_TUPLES + RANDOM_TUPLES,
};

/* One lane of each operand. */
typedef struct tuple {
    uint64_t x[MOST_OPERANDS];
} tuple;

/* Every combination of edge values, or a sample if they are too many; for a lone operand, the
 * values around every type's limits; then random values. Returns the count. */
size_t operands_make(const variant *op, tuple *out);

#endif
