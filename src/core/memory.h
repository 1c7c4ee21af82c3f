/* Getting memory for allocations, from the pools and behind them the devices. */
#ifndef GPURT_CORE_MEMORY_H
#define GPURT_CORE_MEMORY_H

#include "core/allocation.h"

/* With the client's lock: every allocation on the device has lost its storage. */
void memory_doom_device(gpurt_client *client, uint32_t device, failure *lost);

/* For the client's `destroy`, before and after its last disposals. */
void memory_free_all(gpurt_client *client);
void memory_release_all(gpurt_client *client);

#endif
