/* All of a tensor_graph. */
#ifndef GPURT_COMPUTE_GRAPH_BODY_H
#define GPURT_COMPUTE_GRAPH_BODY_H

#include "compute/graph/node.h"

typedef struct graph_body {
    tensor_graph facts;
    node_list nodes; /* Node i is input i, for each input. */
    uint32_t *outputs;
} graph_body;

static inline const graph_body *body_of(const tensor_graph *graph) {
    return (const graph_body *)graph;
}

/* A graph of what these outputs need. Of `like` it reads the number of outputs, the number of
 * operations built and whether it is optimised. */
gpurt_status graph_from_nodes(const node_list *nodes, const uint32_t *outputs,
                              const tensor_graph *like, bool keeps_dead, tensor_graph **out,
                              error_info *error);

#endif
