/* An engine's state.
 *
 * `lock` guards every field that is not marked otherwise, and is never held across a call into
 * gpurt or NVML. `measure_lock` is taken before it. */
#ifndef GPURT_COMPUTE_ENGINE_ENGINE_H
#define GPURT_COMPUTE_ENGINE_ENGINE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/api.h"
#include "compute/call.h"
#include "compute/engine/cache.h"
#include "compute/engine/health.h"
#include "compute/engine/measure.h"
#include "compute/engine/monitor.h"

enum { DEVICE_LIMIT = 64 }; /* A set of devices is a uint64_t. */

typedef struct engine_device {
    nvml_gpu *gpu;      /* Constant. NULL unless NVML knows it. */
    device_rates rates; /* Guarded by `measure_lock`. */
    health_record record;
    uint64_t load;
} engine_device;

struct gpurt_engine {
    atomic_size_t references; /* The application's, its computations' and its reservations'. */
    pthread_mutex_t lock, measure_lock;

    /* This group is constant. */
    gpurt_client *client;
    gpurt_event *anchor; /* While it lives, a destroyed client refuses calls and is not reused. */
    gpurt_engine_desc settings;
    nvml *nvml;
    uint32_t device_count;

    uint32_t next_in_turn;
    program_cache cache;
    monitor monitor;
    engine_device devices[];
};

static inline void engine_lock(gpurt_engine *engine) {
    pthread_mutex_lock(&engine->lock);
}

static inline void engine_unlock(gpurt_engine *engine) {
    pthread_mutex_unlock(&engine->lock);
}

/* gpurt_engine_destroy gives the reference back. */
static inline gpurt_engine *engine_retain(gpurt_engine *engine) {
    atomic_fetch_add(&engine->references, 1);
    return engine;
}

static inline uint64_t device_bit(uint32_t device) {
    return UINT64_C(1) << device;
}

/* Fails if the engine is NULL, or its client is gone or has no such device. */
gpurt_status engine_check(const gpurt_engine *engine, uint32_t device, error_info *error);
gpurt_status engine_new_stream(const gpurt_engine *engine, uint32_t device, gpurt_stream **out,
                               error_info *error);

#endif
