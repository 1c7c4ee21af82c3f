/* Which element of a tensor a thread wants, as a function of the kernel's loop variables.
 *
 * An index is a row-major offset, written as a number in mixed radix. Each digit is a range of the
 * digits of an earlier index. So a reshape changes nothing, a transpose reorders digits, a
 * broadcast drops some, and equal indices are seen to be equal however they came about. */
#ifndef GPURT_COMPUTE_GRAPH_INDEX_H
#define GPURT_COMPUTE_GRAPH_INDEX_H

#include "compute/graph/node.h"

/* The loop variables, which are the first two indices of every table. */
enum { INDEX_OUTPUT, INDEX_REDUCED, INDEX_VARIABLES };

/* source / divisor % extent */
typedef struct index_digit {
    size_t source, divisor, extent;
} index_digit;

/* The lowest digit is first, and none has an extent of 1. With no digits it is 0. */
typedef struct flat_index {
    size_t count;
    index_digit digits[2 * GPURT_MAX_RANK];
} flat_index;

/* The distinct indices of one kernel. The owner frees `items`. */
typedef struct index_table {
    flat_index *items;
    size_t count, capacity;
} index_table;

/* False if memory ran out. */
bool index_table_init(index_table *table, size_t outputs, size_t reduced);

/* How many values it takes. */
size_t index_extent(const flat_index *index);

/* The element of its operand that a node needs for element `id` of its own. A reduction has the
 * loop variables instead. NO_ID if memory ran out. */
uint32_t index_of_operand(index_table *table, uint32_t id, const tensor_node *node,
                          const gpurt_type *operand);

#endif
