/* Makes a trace, and reads it back as a viewer would. One at a time. */
#ifndef GPURT_TESTS_TRACE_READER_H
#define GPURT_TESTS_TRACE_READER_H

#include <jansson.h>

#include "faults/steps.h"

/* Sets GPURT_TRACE to this name in a new folder, which goes when the process ends. */
void trace_to(const char *name);
/* A path in that folder. Good until the next call. */
__attribute__((format(printf, 1, 2))) const char *trace_path(const char *format, ...);
/* A fixture whose client writes trace.json, with a queue for each stream. */
fixture *traced_fixture(void);

/* Fails unless the file is strict JSON, every track has a name, the slices of each track nest, and
 * every arrow leads forward from the start of one slice to the start of another. */
void trace_load(const char *path);
/* Closes the fixture, and loads its trace. */
void close_and_load(fixture *f);

/* The events of the latest load. */
const json_t *trace_events(void);
size_t slice_count(const char *name);
/* The first slice of this name, or the one after `skipped` others. Fails if there is none. */
#define slice(name) nth_slice(name, 0)
const json_t *nth_slice(const char *name, size_t skipped);

/* In microseconds. */
double start_of(const json_t *event);
double end_of(const json_t *event);
/* "" if there is none. */
const char *text_of(const json_t *object, const char *key);
const char *detail_of(const json_t *event, const char *key);
json_int_t count_of(const json_t *event, const char *key);
const char *track_of(const json_t *event);
const char *group_of(const json_t *event);

bool has_arrow(const char *kind, const json_t *from, const json_t *to);
size_t arrow_count(const char *kind);

/* As a buffer of one int32_t on `f->work`, with a label. */
gpurt_handle labelled(fixture *f, const char *label);

#endif
