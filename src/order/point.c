#include "order/point.h"

#include <string.h>

bool point_set_make_room(point_set *set, uint32_t queue, uint64_t horizon) {
    bool has_queue = false;
    uint16_t kept = 0;
    for (uint16_t i = 0; i < set->count; i++) {
        if (point_sequence(set->items[i]) < horizon) continue;
        has_queue = has_queue || point_queue(set->items[i]) == queue;
        set->items[kept++] = set->items[i];
    }
    set->count = kept;
    if (has_queue || set->count < set->capacity) return true;

    uint16_t capacity = (uint16_t)(2 * set->capacity + 2);
    point *items = malloc(capacity * sizeof *items);
    if (items == NULL) return false;
    if (kept > 0) memcpy(items, set->items, kept * sizeof *items);
    point_set_destroy(set);
    *set = (point_set){items, kept, capacity, true};
    return true;
}

void wait_list_insert(wait_list *waits, point at) {
    if (point_set_make_room(&waits->points, point_queue(at), waits->horizon)) {
        point_set_put(&waits->points, at);
    } else {
        waits->incomplete = true;
    }
}
