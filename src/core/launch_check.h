/* Checking a launch before any driver sees it, and saying what is wrong. */
#ifndef GPURT_CORE_LAUNCH_CHECK_H
#define GPURT_CORE_LAUNCH_CHECK_H

#include "core/kernel.h"

static inline bool dim3_within(gpurt_dim3 size, gpurt_dim3 most) {
    return size.x - 1 < most.x && size.y - 1 < most.y && size.z - 1 < most.z;
}

/* An empty grid is OK if its x is 0. */
gpurt_status check_grid(const device *device, gpurt_dim3 grid, error_info *error);
gpurt_status check_block(const loaded_kernel *kernel, gpurt_dim3 block, size_t shared_bytes,
                         error_info *error);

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
