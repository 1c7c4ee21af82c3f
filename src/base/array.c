#include "base/array.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

bool array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size) {
    size_t grown = MAX(needed, *capacity + *capacity / 2 + 8), bytes;
    if (__builtin_mul_overflow(grown, item_size, &bytes)) return false;
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = realloc(items, bytes);
    if (items == NULL) return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}
