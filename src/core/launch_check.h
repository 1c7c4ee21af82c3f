/* Checking a launch before any driver sees it. A launch passes a quick test here, or else one of
 * these functions finds out what is wrong, and says so. */
#ifndef GPURT_CORE_LAUNCH_CHECK_H
#define GPURT_CORE_LAUNCH_CHECK_H

#include "core/kernel.h"

static inline bool dim3_within(gpurt_dim3 size, gpurt_dim3 most) {
    return size.x - 1 < most.x && size.y - 1 < most.y && size.z - 1 < most.z;
}

/* An empty grid is OK if its x is 0. */
COLD gpurt_status check_grid_closely(const device *device, gpurt_dim3 grid, error_info *error);
COLD gpurt_status check_block_closely(const device *device, const loaded_kernel *kernel,
                                      gpurt_dim3 block, size_t shared_bytes, error_info *error);

static inline gpurt_status check_grid(const device *device, gpurt_dim3 grid, error_info *error) {
    return LIKELY(dim3_within(grid, device->max_grid)) ? GPURT_OK
                                                       : check_grid_closely(device, grid, error);
}

static inline gpurt_status check_block(const device *device, const loaded_kernel *kernel,
                                       const gpurt_launch_desc *desc, error_info *error) {
    uint32_t threads;
    if (LIKELY(!__builtin_mul_overflow(desc->block.x, desc->block.y, &threads) &&
               (uint64_t)threads * desc->block.z - 1 < kernel->any_block_threads &&
               desc->block.z <= device->max_block.z &&
               desc->shared_bytes <= kernel->limits.max_dynamic_shared_bytes)) {
        return GPURT_OK;
    }
    return check_block_closely(device, kernel, desc->block, desc->shared_bytes, error);
}

static inline bool argument_fits(const gpurt_arg *arg, const param_rule *rule) {
    uint64_t kind = arg->kind | (uint64_t)arg->reserved << 32;
    return kind <= GPURT_ARG_BYTES && (rule->kinds >> kind & 1);
}

/* Sets `error` to say why an argument does not fit its parameter. */
COLD void explain_argument(const gpurt_arg *arg, size_t index, const ptx_param *param,
                           error_info *error);

/* Checks that every item of a list is a buffer. `what` names one of them. */
gpurt_status check_buffer_list(const gpurt_arg *args, size_t count, const char *what,
                               error_info *error);

#endif
