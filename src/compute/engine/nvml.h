/* NVIDIA's management library, opened at run time. Nothing depends on its being there. */
#ifndef GPURT_COMPUTE_ENGINE_NVML_H
#define GPURT_COMPUTE_ENGINE_NVML_H

#include <stdbool.h>
#include <stdint.h>

typedef struct nvml nvml;
typedef struct nvml_gpu nvml_gpu;

/* A figure that NVML does not give is NaN. */
typedef struct nvml_reading {
    double temperature_c, power_w, utilization;
    bool is_too_hot; /* It has reached the temperature at which it slows itself down. */
    bool is_lost;
} nvml_reading;

/* NULL if it does not load or start. The other functions accept NULL for either pointer. */
nvml *nvml_open(void);
void nvml_close(nvml *library);
/* NULL if it knows no such GPU. */
nvml_gpu *nvml_find(const nvml *library, const uint8_t uuid[16]);
nvml_reading nvml_read(const nvml *library, nvml_gpu *gpu);

#endif
