/* The ledger's page for one allocation: which failure each byte carries.
 *
 * Every byte has two marks. VIEW_NOW counts all the commands registered so far. VIEW_SETTLED
 * counts only those that have left the journal, and is where a late failure starts again from.
 *
 * Nothing here can fail. Without memory to cut a range exactly, more bytes stay tainted. */
#ifndef GPURT_TAINT_SHEET_H
#define GPURT_TAINT_SHEET_H

#include "base/range_map.h"
#include "taint/failure.h"

typedef enum ledger_view { VIEW_NOW, VIEW_SETTLED, VIEW_COUNT } ledger_view;

typedef struct taint_mark {
    failure *carried; /* NULL if the bytes are good. */
    failure *spoiler; /* The failed work that last ran on them; NULL if they are untouched. */
} taint_mark;

typedef struct taint_span {
    span range;
    taint_mark marks[VIEW_COUNT];
} taint_span;

typedef struct taint_sheet {
    size_t tainted_spans; /* In VIEW_NOW. A clean allocation costs this one load. */
    uint64_t *live_failures;
    bool is_gone; /* Freed, and so no longer a carrier. The journal may still name it. */
    struct taint_sheet
        *unwritten; /* In checked mode: a second sheet, of what nothing has written. */
    range_map map;
    taint_span first;
} taint_sheet;

/* Decides the new mark of some bytes from their old one. `exact` is false if they reach beyond
 * the range that was asked for. */
typedef taint_mark mark_rule(taint_mark old, bool exact, const void *argument);

static inline void sheet_init(taint_sheet *sheet, size_t size, uint64_t *live_failures) {
    sheet->tainted_spans = 0;
    sheet->live_failures = live_failures;
    sheet->is_gone = false;
    sheet->unwritten = NULL;
    sheet->first.marks[VIEW_NOW] = sheet->first.marks[VIEW_SETTLED] = (taint_mark){0};
    range_map_init(&sheet->map, &sheet->first.range, size);
}

/* Whether no byte is tainted in either view. */
static inline bool sheet_is_blank(const taint_sheet *sheet) {
    return sheet->map.count == 1 && sheet->first.marks[VIEW_NOW].carried == NULL &&
           sheet->first.marks[VIEW_SETTLED].carried == NULL;
}

static inline taint_mark span_mark(const span *range, ledger_view view) {
    return ((const taint_span *)range)->marks[view];
}

/* Ranges are not empty. */
void sheet_edit(taint_sheet *sheet, ledger_view view, size_t begin, size_t end, mark_rule *rule,
                const void *argument);
void sheet_heal(taint_sheet *sheet, ledger_view view, size_t begin, size_t end);
/* Sets VIEW_NOW back to VIEW_SETTLED, for at least this range. */
void sheet_rewind(taint_sheet *sheet, size_t begin, size_t end);
/* Heals every byte. With both views wiped, the sheet holds no memory. */
void sheet_wipe(taint_sheet *sheet, ledger_view view);

/* Counts one carrier more or fewer of a failure, which may be NULL. */
void count_carrier(uint64_t *live_failures, failure *carried, bool more);

#endif
