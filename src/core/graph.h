/* A graph is a list of recorded calls. A replay makes them again, or has the same effect sooner. */
#ifndef GPURT_CORE_GRAPH_H
#define GPURT_CORE_GRAPH_H

#include "core/node.h"

/* With the client's lock. Takes over the array and the holds on its nodes, unless memory ran out
 * and it returns NULL. */
gpurt_graph *graph_create(gpurt_client *client, node **nodes, size_t count, size_t track_count);
/* Prepares for whole replays, unless that is done. The graph must not be in use. */
void graph_plan(gpurt_graph *graph);

/* Makes a node's call again, on `stream`. A NODE_WAIT is the caller's business. */
gpurt_status node_replay(node *recorded, gpurt_stream *stream, error_info *error);

#endif
