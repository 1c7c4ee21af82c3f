#include "base/range_map.h"

#include <stdlib.h>
#include <string.h>

/* Top-down splaying: returns the new root, which is the span that holds `at` if there is one. */
static span *splay(span *top, size_t at) {
    span *below = NULL, *above = NULL;
    span **below_end = &below, **above_end = &above;
    for (;;) {
        if (at < top->begin && top->left != NULL) {
            span *child = top->left;
            if (at < child->begin && child->left != NULL) {
                top->left = child->right;
                child->right = top;
                top = child;
            }
            *above_end = top;
            above_end = &top->left;
            top = top->left;
        } else if (at >= top->end && top->right != NULL) {
            span *child = top->right;
            if (at >= child->end && child->right != NULL) {
                top->right = child->left;
                child->left = top;
                top = child;
            }
            *below_end = top;
            below_end = &top->right;
            top = top->right;
        } else {
            break;
        }
    }
    *below_end = top->left;
    *above_end = top->right;
    top->left = below;
    top->right = above;
    return top;
}

span *range_map_search(range_map *map, size_t at) {
    map->root = splay(map->root, at);
    return map->root;
}

/* Splits the root in two at `at`, which lies inside it. */
static bool split_root(range_map *map, size_t at, const span_type *type, void *context) {
    span *lower = map->root, *upper = malloc(type->size);
    if (upper == NULL) return false;
    memcpy(upper, lower, type->size);
    if (!type->copied(context, upper)) {
        free(upper);
        return false;
    }
    upper->begin = lower->end = at;
    upper->left = NULL;
    lower->next = lower->right = upper;
    map->count++;
    return true;
}

bool range_map_cut(range_map *map, size_t begin, size_t end, const span_type *type, void *context) {
    bool end_is_cut =
        range_map_find(map, end - 1)->end == end || split_root(map, end, type, context);
    bool begin_is_cut =
        range_map_find(map, begin)->begin == begin || split_root(map, begin, type, context);
    return begin_is_cut && end_is_cut;
}

void range_map_absorb_next(range_map *map, span *keep, const span_type *type, void *context) {
    span *gone = range_map_find(map, keep->end);
    map->root = splay(gone->left, keep->begin);
    keep->right = gone->right;
    keep->next = gone->next;
    keep->end = gone->end;
    map->count--;
    if (type->dropped != NULL) type->dropped(context, gone);
    free(gone);
}
