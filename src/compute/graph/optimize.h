/* Rewriting a list of nodes. These are false if memory ran out, and `to` is then only to be freed.
 * They renumber `outputs` for the new list. */
#ifndef GPURT_COMPUTE_GRAPH_OPTIMIZE_H
#define GPURT_COMPUTE_GRAPH_OPTIMIZE_H

#include "compute/graph/node.h"

/* Copies the parameters, then what the outputs need, in an order that depends only on the graph's
 * structure. With `keeps_dead`, everything else that has not failed follows. */
bool nodes_select(const node_list *from, uint32_t *outputs, size_t output_count, bool keeps_dead,
                  node_list *to);

/* Folds constants, drops operations that do nothing, and merges equal ones. It leaves dead nodes
 * behind, and `to` borrows the constants of `from`. */
bool nodes_simplify(const node_list *from, uint32_t *outputs, size_t output_count, node_list *to);

#endif
