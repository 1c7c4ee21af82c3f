/* Code on a GPU, and handing a launch's parameters to the driver. */
#ifndef GPURT_CUDA_MODULE_H
#define GPURT_CUDA_MODULE_H

#include "cuda/gpu.h"

/* A device_module. */
typedef struct cuda_module {
    cuda_owned owned;
    cuda_gpu *gpu;
    CUmodule handle;
} cuda_module;

gpurt_status cuda_module_load(device *base, const device_code *code, device_module **out,
                              error_info *error);
void cuda_module_unload(device_module *base);
/* The device_function is the CUfunction itself. */
gpurt_status cuda_function_load(device_module *base, const ptx_function *kernel,
                                device_function **out, function_limits *limits, error_info *error);
gpurt_status cuda_variable_find(device_module *base, const ptx_variable *variable, uintptr_t *out,
                                error_info *error);

typedef struct launch_extra {
    void *list[5];
    size_t size;
} launch_extra;

/* The `extra` argument of a launch, which lives in `storage`. The parameters go as one block, so
 * the driver is told their size and never reads blindly. */
static inline void **launch_extra_of(const launch_work *launch, launch_extra *storage) {
    *storage = (launch_extra){{CU_LAUNCH_PARAM_BUFFER_POINTER, launch->params,
                               CU_LAUNCH_PARAM_BUFFER_SIZE, &storage->size, CU_LAUNCH_PARAM_END},
                              launch->param_bytes};
    return launch->param_bytes > 0 ? storage->list : NULL;
}

#endif
