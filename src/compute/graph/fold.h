/* Computing operations on constants ahead of time. */
#ifndef GPURT_COMPUTE_GRAPH_FOLD_H
#define GPURT_COMPUTE_GRAPH_FOLD_H

#include "compute/graph/node.h"

/* Turns the node into a constant, if its operands in `list` are constants and the host can compute
 * the very bits that a device would. False if memory ran out. */
bool fold_node(node_list *list, tensor_node *node);

#endif
