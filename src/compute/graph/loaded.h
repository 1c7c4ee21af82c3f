/* All of a fused_program. */
#ifndef GPURT_COMPUTE_GRAPH_LOADED_H
#define GPURT_COMPUTE_GRAPH_LOADED_H

#include <pthread.h>

#include "compute/call.h"
#include "compute/graph/plan.h"
#include "compute/graph/program.h"

typedef struct loaded_program {
    fused_program facts;
    gpurt_client *client;
    fusion_plan plan;
    gpurt_kernel **kernels;
    uint32_t device_count;
    pthread_mutex_t lock; /* For `constants`. */
    gpurt_handle constants[];
} loaded_program;

/* The program's constants on a device, which it uploads unless they are there. */
gpurt_status program_constants(loaded_program *program, uint32_t device, gpurt_handle *out,
                               error_info *error);

#endif
