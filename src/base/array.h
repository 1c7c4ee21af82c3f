/* Growth for plain (items, count, capacity) arrays. */
#ifndef GPURT_BASE_ARRAY_H
#define GPURT_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

/* Makes room for `needed` items. False, with nothing changed, if memory ran out. */
#define ARRAY_RESERVE(items, capacity, needed) \
    ((needed) <= (capacity) || array_grow(&(items), &(capacity), (needed), sizeof *(items)))

bool array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size);

#endif
