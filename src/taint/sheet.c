#include "taint/sheet.h"

void count_carrier(uint64_t *live_failures, failure *carried, bool more) {
    if (carried == NULL) return;
    if (more) {
        *live_failures += carried->root->carriers++ == 0;
    } else {
        *live_failures -= --carried->root->carriers == 0;
    }
}

static void mark_hold(taint_sheet *sheet, ledger_view view, taint_mark mark) {
    failure_retain(mark.carried);
    failure_retain(mark.spoiler);
    if (view != VIEW_NOW) return;
    sheet->tainted_spans += mark.carried != NULL;
    count_carrier(sheet->live_failures, mark.carried, true);
}

static void mark_drop(taint_sheet *sheet, ledger_view view, taint_mark mark) {
    if (view == VIEW_NOW) {
        sheet->tainted_spans -= mark.carried != NULL;
        count_carrier(sheet->live_failures, mark.carried, false);
    }
    failure_release(mark.carried);
    failure_release(mark.spoiler);
}

static bool marks_equal(taint_mark a, taint_mark b) {
    return a.carried == b.carried && a.spoiler == b.spoiler;
}

static void span_set(taint_sheet *sheet, span *range, ledger_view view, taint_mark mark) {
    mark_hold(sheet, view, mark);
    mark_drop(sheet, view, span_mark(range, view));
    ((taint_span *)range)->marks[view] = mark;
}

static bool span_copied(void *sheet, span *copy) {
    mark_hold(sheet, VIEW_NOW, span_mark(copy, VIEW_NOW));
    mark_hold(sheet, VIEW_SETTLED, span_mark(copy, VIEW_SETTLED));
    return true;
}

static void span_dropped(void *sheet, span *gone) {
    mark_drop(sheet, VIEW_NOW, span_mark(gone, VIEW_NOW));
    mark_drop(sheet, VIEW_SETTLED, span_mark(gone, VIEW_SETTLED));
}

static const span_type taint_spans = {sizeof(taint_span), span_copied, span_dropped};

/* Joins equal neighbours in a range, and at its two ends. */
static void sheet_join(taint_sheet *sheet, size_t begin, size_t end) {
    span *range = begin == 0 ? &sheet->first.range : range_map_find(&sheet->map, begin - 1);
    while (range != NULL && range->next != NULL && range->end <= end) {
        if (marks_equal(span_mark(range, VIEW_NOW), span_mark(range->next, VIEW_NOW)) &&
            marks_equal(span_mark(range, VIEW_SETTLED), span_mark(range->next, VIEW_SETTLED))) {
            range_map_absorb_next(&sheet->map, range, &taint_spans, sheet);
        } else {
            range = range->next;
        }
    }
}

void sheet_edit(taint_sheet *sheet, ledger_view view, size_t begin, size_t end, mark_rule *rule,
                const void *argument) {
    const span *first = range_map_find(&sheet->map, begin);
    taint_mark old = span_mark(first, view);
    if (first->end >= end && marks_equal(old, rule(old, true, argument))) return;

    range_map_cut(&sheet->map, begin, end, &taint_spans, sheet);
    RANGE_MAP_EACH(range, &sheet->map, begin, end) {
        bool exact = range->begin >= begin && range->end <= end;
        span_set(sheet, range, view, rule(span_mark(range, view), exact, argument));
    }
    sheet_join(sheet, begin, end);
}

static taint_mark healed(taint_mark old, bool exact, const void *unused) {
    (void)unused;
    return exact ? (taint_mark){0} : old;
}

void sheet_heal(taint_sheet *sheet, ledger_view view, size_t begin, size_t end) {
    sheet_edit(sheet, view, begin, end, healed, NULL);
}

void sheet_rewind(taint_sheet *sheet, size_t begin, size_t end) {
    RANGE_MAP_EACH(range, &sheet->map, begin, end) {
        span_set(sheet, range, VIEW_NOW, span_mark(range, VIEW_SETTLED));
    }
}

void sheet_wipe(taint_sheet *sheet, ledger_view view) {
    span_set(sheet, &sheet->first.range, view, (taint_mark){0});
    for (span *range = sheet->first.range.next; range != NULL; range = range->next) {
        span_set(sheet, range, view, (taint_mark){0});
    }
    if (sheet->map.count > 1) sheet_join(sheet, 0, SIZE_MAX);
}
