/* Views: allocations whose bytes belong to someone else. A view of another allocation uses that
 * one's storage. All views of foreign memory use one storage for the whole address space, so
 * those that overlap share their taint and their order. */
#ifndef GPURT_CORE_VIEW_H
#define GPURT_CORE_VIEW_H

#include "core/allocation.h"

/* With the client's lock. */

/* It holds `parent`, and `owner` too unless that is NULL. NULL if memory ran out. */
allocation *view_of(gpurt_client *client, allocation *parent, size_t offset, size_t size,
                    object *owner);
/* Lets go of what an allocation holds as a view, if anything, as its own last hold is dropped. */
void view_end(gpurt_client *client, allocation *view);

/* For the client's `destroy`, once no view is left. */
void foreign_memory_destroy(gpurt_client *client);

#endif
