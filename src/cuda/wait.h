/* Every way in which the backend blocks. Each reviews the watches while it waits. */
#ifndef GPURT_CUDA_WAIT_H
#define GPURT_CUDA_WAIT_H

#include "cuda/types.h"

gpurt_status cuda_queue_wait(device_queue *base, uint64_t until, uint64_t deadline,
                             error_info *error);

/* Waits, within a visit, for an event that is the caller's own. If it was recorded on `queue`,
 * which may be NULL, this gives up with GPURT_ERROR_TIMEOUT once that is stuck. */
gpurt_status wait_for_event(cuda_gpu *gpu, CUevent event, cuda_queue *queue, error_info *error);

/* Waits until the present watches over `gpu`, or over any GPU if it is NULL, have ended.
 * False if one is stuck. */
bool wait_for_watches(cuda_group *group, const cuda_gpu *gpu);

#endif
