/* How far each device can be relied on. */
#ifndef GPURT_COMPUTE_ENGINE_HEALTH_H
#define GPURT_COMPUTE_ENGINE_HEALTH_H

#include "base/error.h"
#include "compute/engine/nvml.h"
#include "gpurt_compute.h"

typedef struct health_record {
    double reliability; /* The share of its attempts that went well, weighted towards the latest. */
    uint64_t faults, timeouts;
    uint32_t passed_over; /* Executions since its last, while it was below the floor. */
    bool is_lost;
    nvml_reading sensors;
    uint64_t sensors_read_at;
} health_record;

/* These two need the engine's lock. */
double health_score(const health_record *record);
/* Takes note of how the device's part of an attempt ended. */
void health_observe(health_record *record, gpurt_status outcome);

/* With no lock: brings the record up to date, and gives the device's free memory. A device that is
 * lost has none. */
gpurt_status health_refresh(gpurt_engine *engine, uint32_t device, size_t *out_free_bytes,
                            error_info *error);

#endif
