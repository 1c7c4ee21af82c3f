#ifndef GPURT_COMPUTE_ENGINE_COMPUTATION_H
#define GPURT_COMPUTE_ENGINE_COMPUTATION_H

#include "compute/engine/engine.h"

/* Constant, and holds both. */
struct gpurt_computation {
    gpurt_engine *engine;
    cache_entry *entry;
    size_t operations_built; /* Graphs that differ in this may still share an entry. */
};

#endif
