/* Whom a client tells of what it does: the trace, the log, and an NVTX tool. None of them changes
 * what happens. */
#ifndef GPURT_CORE_OBSERVE_H
#define GPURT_CORE_OBSERVE_H

#include "core/client.h"

/* A stretch of the calling thread's own time, such as a compile. Stretches nest. */
typedef struct stretch {
    const char *category, *name;
    uint64_t began;
} stretch;

/* ---- With no client lock */

/* `category` is a constant, and also the verb before `name`, which must last until the end. */
stretch stretch_begin(const gpurt_client *client, const char *category, const char *name);
/* `cache` says what the disk cache did for it, or is NULL. `outcome` has its status. */
void stretch_end(gpurt_client *client, const stretch *self, const char *cache,
                 const error_info *outcome);

void observe_failure(const gpurt_client *client, uint64_t id, const char *message);

#endif
