/* Draws tracks, slices, arrows and counters as Chrome trace events, which it holds until a flush.
 * One thread at a time uses a chart. */
#ifndef GPURT_TRACE_CHART_H
#define GPURT_TRACE_CHART_H

#include "base/text.h"
#include "trace/file.h"

typedef struct chart {
    trace_file *file;
    text_buffer events;
} chart;

/* What the format calls a process and a thread. */
typedef struct chart_track {
    uint32_t group, id;
} chart_track;

/* Where a slice lies, by clock_now_ns. One that takes no time is drawn as a mark. */
typedef struct chart_place {
    chart_track track;
    uint64_t began, ended;
} chart_place;

/* Times that are to stay apart in a viewer, which reads them as doubles, differ by this much. */
enum { CHART_TICK_NS = 4 };

/* It starts as zeros, and needs its `file` next. False if memory ran out. */
bool chart_init(chart *self);
void chart_destroy(chart *self);

uint32_t chart_add_group(chart *self, const char *name);
chart_track chart_add_track(chart *self, uint32_t group, const char *name);

/* Slices of one track must nest. The name is `prefix`, which needs no escaping, and then `name`.
 * `details` holds the members of a JSON object. */
void chart_slice(chart *self, chart_place place, const char *category, const char *prefix,
                 const char *name, const text_buffer *details);
/* Between two slices that have been drawn. One that would point back in time is left out. */
void chart_arrow(chart *self, const char *kind, chart_place from, chart_place to);
void chart_memory(chart *self, uint32_t group, const char *name, size_t in_use, size_t reserved);

/* Whether it is time for a flush. */
bool chart_is_full(const chart *self);
/* As trace_file_append. */
int chart_flush(chart *self);

#endif
