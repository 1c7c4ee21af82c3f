/* Putting work on a queue. A submit waits only when the queue holds all that it may: a full
 * ring, or HOST_STAGING_LIMIT bytes of uploads and parameters beside it. */
#ifndef GPURT_HOST_SUBMIT_H
#define GPURT_HOST_SUBMIT_H

#include "device/device.h"

enum { HOST_STAGING_LIMIT = 64 << 20 };

/* As in device_ops. */
gpurt_status host_submit(device_queue *base, uint64_t sequence, const work *work,
                         error_info *error);
bool host_follow(device_queue *base, uint64_t sequence, device_queue *other, uint64_t until);

#endif
