/* gpurt_launch takes one of two ways. This one does all that there is to do. */
#ifndef GPURT_CORE_LAUNCH_H
#define GPURT_CORE_LAUNCH_H

#include <string.h>

#include "core/launch_check.h"

/* Room for the usual launch. A larger one allocates. */
enum { USUAL_PARAM_BYTES = 4096 };

gpurt_status launch_in_full(gpurt_stream *stream, gpurt_kernel *kernel,
                            const gpurt_launch_desc *desc, const gpurt_arg *args, size_t arg_count);

/* Packs an argument that is no buffer, and is of a kind that fits. False if its bytes do not. */
static inline bool pack_value(char *params, const gpurt_arg *arg, const param_rule *rule) {
    char *slot = params + rule->offset;
    if (UNLIKELY(arg->kind == GPURT_ARG_BYTES)) {
        if (arg->as.bytes.size != rule->size || arg->as.bytes.data == NULL) return false;
        memcpy(slot, arg->as.bytes.data, rule->size);
    } else if (rule->size == sizeof(uint32_t)) {
        memcpy(slot, &arg->as.u32, sizeof(uint32_t));
    } else {
        uint64_t value = arg->kind == GPURT_ARG_NULL ? 0 : arg->as.u64;
        memcpy(slot, &value, sizeof value);
    }
    return true;
}

static inline bool has_grid_from(const gpurt_launch_desc *desc) {
    return (desc->grid_from.id | desc->grid_from.size) != 0;
}

/* The work of a launch whose shape has been checked, but for its regions. */
static inline void describe_launch(const gpurt_client *client, const loaded_kernel *kernel,
                                   const gpurt_launch_desc *desc, void *params, work *out) {
    uint32_t budget_ms = desc->budget_ms != 0 ? desc->budget_ms : client->settings.budget_ms;
    out->kind = WORK_LAUNCH;
    out->as.launch = (launch_work){.function = kernel->function,
                                   .grid = desc->grid,
                                   .block = desc->block,
                                   .shared_bytes = (uint32_t)desc->shared_bytes,
                                   .budget_ms = budget_ms == GPURT_FOREVER ? 0 : budget_ms,
                                   .params = params,
                                   .param_bytes = kernel->signature.param_bytes};
}

/* The host device checks every access against the launch's slices. */
static inline bool wants_regions(const loaded_kernel *kernel) {
    return kernel->device->info.backend == GPURT_BACKEND_HOST;
}

static inline native_region region_at(uintptr_t address, size_t size, uint32_t mode,
                                      uint32_t index) {
    return (native_region){.address = address,
                           .memory = (void *)address,
                           .size = size,
                           .argument = index,
                           .writable = mode & ACCESS_WRITE};
}

#endif
