#include "trace/chart.h"

#include "base/array.h"
#include "base/clock.h"
#include "trace/json.h"

/* What is left when it is full holds the largest slice, so drawing needs no more memory. */
enum { CHART_BYTES = 64 * JSON_STRING_LIMIT };

static void add_field(text_buffer *text, const char *key, uint64_t value) {
    text_add(text, key);
    json_add_number(text, value);
}

static void add_microseconds(text_buffer *text, const char *key, uint64_t ns) {
    const char fraction[] = {'.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10),
                             (char)('0' + ns % 10)};
    add_field(text, key, ns / 1000);
    text_add_bytes(text, fraction, sizeof fraction);
}

static void begin_event(chart *self, const char *phase, chart_track track, uint64_t time) {
    text_buffer *text = &self->events;
    uint64_t origin = trace_file_origin(self->file);
    text_add(text, ",\n{\"ph\":\"");
    text_add(text, phase);
    add_field(text, "\",\"pid\":", track.group);
    if (track.id != 0) add_field(text, ",\"tid\":", track.id);
    add_microseconds(text, ",\"ts\":", MAX(time, origin) - origin);
}

static void add_name(text_buffer *text, const char *category, const char *prefix,
                     const char *name) {
    text_add(text, ",\"cat\":\"");
    text_add(text, category);
    text_add(text, "\",\"name\":\"");
    text_add(text, prefix);
    json_add_escaped(text, name);
    text_add(text, "\"");
}

static void name_track(chart *self, const char *what, chart_track track, const char *name) {
    text_buffer *text = &self->events;
    begin_event(self, "M", track, 0);
    text_printf(text, ",\"name\":\"%s\",\"args\":{\"name\":\"", what);
    json_add_escaped(text, name);
    text_add(text, "\"}}");
}

uint32_t chart_add_group(chart *self, const char *name) {
    chart_track group = {(uint32_t)trace_file_next(self->file, SERIES_TRACKS), 0};
    name_track(self, "process_name", group, name);
    return group.group;
}

chart_track chart_add_track(chart *self, uint32_t group, const char *name) {
    chart_track track = {group, (uint32_t)trace_file_next(self->file, SERIES_TRACKS)};
    name_track(self, "thread_name", track, name);
    return track;
}

void chart_slice(chart *self, chart_place place, const char *category, const char *prefix,
                 const char *name, const text_buffer *details) {
    text_buffer *text = &self->events;
    begin_event(self, "X", place.track, place.began);
    add_microseconds(text, ",\"dur\":", place.ended - place.began);
    add_name(text, category, prefix, name);
    text_add(text, ",\"args\":{");
    if (!details->failed) text_add_bytes(text, details->data, details->size);
    text_add(text, "}}");
}

static void add_arrow_end(chart *self, const char *phase, const char *kind, uint64_t id,
                          chart_place at) {
    begin_event(self, phase, at.track, at.began);
    add_name(&self->events, kind, "", kind);
    add_field(&self->events, ",\"bp\":\"e\",\"id\":", id);
    text_add(&self->events, "}");
}

/* An end belongs to the innermost slice at its time, so each is at the very start of its own. */
void chart_arrow(chart *self, const char *kind, chart_place from, chart_place to) {
    if (from.began >= to.began) return;
    uint64_t id = trace_file_next(self->file, SERIES_ARROWS);
    add_arrow_end(self, "s", kind, id, from);
    add_arrow_end(self, "f", kind, id, to);
}

void chart_memory(chart *self, uint32_t group, const char *name, size_t in_use, size_t reserved) {
    text_buffer *text = &self->events;
    begin_event(self, "C", (chart_track){group, 0}, clock_now_ns());
    add_name(text, "memory", "", name);
    add_field(text, ",\"args\":{\"in use\":", in_use);
    add_field(text, ",\"reserved\":", reserved);
    text_add(text, "}}");
}

bool chart_init(chart *self) {
    return ARRAY_RESERVE(self->events.data, self->events.capacity, CHART_BYTES);
}

bool chart_is_full(const chart *self) {
    return self->events.size >= CHART_BYTES / 4;
}

int chart_flush(chart *self) {
    text_buffer *text = &self->events;
    bool is_whole = text->size > 0 && !text->failed;
    text->size = 0;
    text->failed = false;
    return is_whole ? trace_file_append(self->file, text->data) : 0;
}

void chart_destroy(chart *self) {
    text_discard(&self->events);
}
