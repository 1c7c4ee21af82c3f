/* Who last wrote each byte of an allocation, and who has read it since. From that comes what a
 * new command must wait for: writes wait for both, reads for the writer alone. */
#ifndef GPURT_ORDER_HISTORY_H
#define GPURT_ORDER_HISTORY_H

#include "base/range_map.h"
#include "order/point.h"
#include "taint/ledger.h"

typedef struct history_span {
    span range;
    point writer;
    point_set readers;
    uint64_t prepared_for; /* The command that last cut it out, which a sweep must not undo. */
    point reader_storage[2];
} history_span;

typedef struct history {
    range_map map;
    size_t sweep_at; /* With this many spans, those wholly in the past are joined. */
    history_span first;
} history;

void history_init(history *history, size_t size);
void history_destroy(history *history);

/* Orders a new allocation after the work that still uses its memory for the previous owner. */
static inline void history_inherit(history *history, point pending) {
    history->first.writer = pending;
}

/* Adds to `waits` the work that conflicts with an access. */
void history_conflicts(history *history, const buffer_access *access, wait_list *waits);

/* A command is recorded in two steps, so that it can still be refused after the first: prepare
 * all its accesses, then stamp them all. Preparing adds the conflicts to `waits`, and sets
 * `incomplete` there if memory ran out. Stamping cannot fail. */
void history_prepare(history *history, const buffer_access *access, wait_list *waits);
void history_stamp(history *history, const buffer_access *access, point at);

/* Finds one point after which nothing uses these bytes. False if that takes several. */
bool history_last_use(const history *history, uint64_t horizon, point *out);

#endif
