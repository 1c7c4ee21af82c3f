#ifndef GPURT_COMPUTE_ENGINE_COMPUTATION_H
#define GPURT_COMPUTE_ENGINE_COMPUTATION_H

#include "compute/engine/engine.h"

/* Constant, and holds both. */
struct gpurt_computation {
    gpurt_engine *engine;
    cache_entry *entry;
};

#endif
