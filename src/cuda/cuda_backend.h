/* NVIDIA GPUs, through the driver API. */
#ifndef GPURT_CUDA_BACKEND_H
#define GPURT_CUDA_BACKEND_H

#include "device/device.h"

/* Loads and starts the driver, once in a process, and counts the GPUs. With no driver, only
 * the link stub, or no GPU, the result is OK and 0, and `error` says which and what to do about
 * it. A driver that is there but broken is GPURT_ERROR_UNAVAILABLE. */
gpurt_status cuda_count_devices(uint32_t *out, error_info *error);

/* Opens all of one client's GPUs, or none. The ordinals are distinct and in range. */
gpurt_status cuda_open_devices(const device_config *config, const uint32_t *ordinals, size_t count,
                               device **out, error_info *error);

#endif
