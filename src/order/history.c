#include "order/history.h"

#include <string.h>

/* High enough that the slices of an arena in steady use are not joined and cut again. */
enum { FIRST_SWEEP_AT = 1024 };

static history_span *uses_of(const span *range) {
    return (history_span *)range;
}

static bool span_copied(void *unused, span *copy) {
    (void)unused;
    point_set *readers = &uses_of(copy)->readers;
    if (!readers->on_heap) {
        readers->items = uses_of(copy)->reader_storage;
        return true;
    }
    point *items = malloc(readers->capacity * sizeof *items);
    if (items == NULL) return false;
    readers->items = memcpy(items, readers->items, readers->count * sizeof *items);
    return true;
}

static void span_dropped(void *unused, span *gone) {
    (void)unused;
    point_set_destroy(&uses_of(gone)->readers);
}

static const span_type history_spans = {sizeof(history_span), span_copied, span_dropped};

void history_init(history *history, size_t size) {
    history_span *first = &history->first;
    range_map_init(&history->map, &first->range, size);
    history->sweep_at = FIRST_SWEEP_AT;
    first->writer = POINT_NONE;
    first->prepared_for = 0;
    point_set_init(&first->readers, first->reader_storage, COUNT_OF(first->reader_storage));
}

void history_destroy(history *history) {
    point_set_destroy(&history->first.readers);
    for (span *range = history->first.range.next, *next; range != NULL; range = next) {
        next = range->next;
        span_dropped(NULL, range);
        free(range);
    }
}

static inline void add_conflicts(const history_span *uses, uint32_t mode, wait_list *waits) {
    wait_list_add(waits, uses->writer);
    if (!(mode & ACCESS_WRITE)) return;
    for (size_t i = 0; i < uses->readers.count; i++) wait_list_add(waits, uses->readers.items[i]);
}

void history_conflicts(history *history, const buffer_access *access, wait_list *waits) {
    RANGE_MAP_EACH(range, &history->map, access->begin, access->end) {
        add_conflicts(uses_of(range), access->mode, waits);
    }
}

static inline void prepare_span(history_span *uses, uint32_t mode, wait_list *waits) {
    uses->prepared_for = waits->sequence;
    add_conflicts(uses, mode, waits);
    if ((mode & ACCESS_WRITE) || uses->readers.count < uses->readers.capacity) return;
    if (!point_set_make_room(&uses->readers, waits->queue, waits->horizon)) {
        waits->incomplete = true;
    }
}

static inline bool is_exactly(const span *range, const buffer_access *access) {
    return range->begin == access->begin && range->end == access->end;
}

static bool is_past(const history_span *uses, uint64_t horizon) {
    point last = MAX(uses->writer, point_at(QUEUE_NONE, uses->prepared_for));
    for (size_t i = 0; i < uses->readers.count; i++) last = MAX(last, uses->readers.items[i]);
    return point_sequence(last) < horizon;
}

/* Without this, small accesses that slide over a large buffer would cut it up for ever. */
static void sweep(history *history, uint64_t horizon) {
    for (span *range = &history->first.range; range->next != NULL;) {
        if (is_past(uses_of(range), horizon) && is_past(uses_of(range->next), horizon)) {
            range_map_absorb_next(&history->map, range, &history_spans, NULL);
        } else {
            range = range->next;
        }
    }
    history->sweep_at = 2 * history->map.count + FIRST_SWEEP_AT;
}

static void prepare_range(history *history, const buffer_access *access, wait_list *waits) {
    if (history->map.count >= history->sweep_at) sweep(history, waits->horizon);
    if (!range_map_cut(&history->map, access->begin, access->end, &history_spans, NULL)) {
        waits->incomplete = true;
    }
    RANGE_MAP_EACH(range, &history->map, access->begin, access->end) {
        prepare_span(uses_of(range), access->mode, waits);
    }
}

void history_prepare(history *history, const buffer_access *access, wait_list *waits) {
    if (LIKELY(is_exactly(history->map.root, access))) {
        prepare_span(uses_of(history->map.root), access->mode, waits);
    } else {
        prepare_range(history, access, waits);
    }
}

static inline void stamp_span(history_span *uses, uint32_t mode, point at) {
    if (mode & ACCESS_WRITE) {
        uses->writer = at;
        uses->readers.count = 0;
    } else if (uses->writer != at) {
        point_set_put(&uses->readers, at);
    }
}

void history_stamp(history *history, const buffer_access *access, point at) {
    if (LIKELY(is_exactly(history->map.root, access))) {
        stamp_span(uses_of(history->map.root), access->mode, at);
        return;
    }
    RANGE_MAP_EACH(range, &history->map, access->begin, access->end) {
        stamp_span(uses_of(range), access->mode, at);
        while ((access->mode & ACCESS_WRITE) && range->end < access->end) {
            range_map_absorb_next(&history->map, range, &history_spans, NULL);
        }
    }
}

/* Each reader waited for the writer, so where there are readers they stand for it. */
bool history_last_use(const history *history, uint64_t horizon, point *out) {
    *out = POINT_NONE;
    for (const span *range = &history->first.range; range != NULL; range = range->next) {
        const history_span *uses = uses_of(range);
        if (uses->readers.count == 0 && !point_cover(out, uses->writer, horizon)) return false;
        for (size_t i = 0; i < uses->readers.count; i++) {
            if (!point_cover(out, uses->readers.items[i], horizon)) return false;
        }
    }
    return true;
}
