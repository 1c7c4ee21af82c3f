/* A trace's file: an array of Chrome trace events, which is valid JSON after every write. It is
 * shared by the clients of one process, and stays open and locked until that process ends. */
#ifndef GPURT_TRACE_FILE_H
#define GPURT_TRACE_FILE_H

#include "base/error.h"

typedef struct trace_file trace_file;

/* How long a process that ends waits for each lock that it needs to finish its traces. */
enum { EXIT_PATIENCE_MS = 100 };

/* ---- One thread at a time */

/* In `pattern`, %p is the process id and %% is %. If another process is writing that file, or was
 * when it forked this one, the id goes before the name's extension. */
gpurt_status trace_file_open(const char *pattern, trace_file **out, error_info *error);
/* For the child of a fork, which must leave them alone. Safe in its handler. */
void trace_files_disown(void);
/* For a process that is about to end, which would cut another thread's write short. */
void trace_files_stop(void);

/* ---- Any thread */

/* The clock's time when the trace began. */
uint64_t trace_file_origin(const trace_file *file);
/* Each counts from 1: the clients in the file; its tracks and their groups; its arrows. */
typedef enum trace_series {
    SERIES_CLIENTS,
    SERIES_TRACKS,
    SERIES_ARROWS,
    SERIES_COUNT
} trace_series;
uint64_t trace_file_next(trace_file *file, trace_series series);

/* Each of the events starts with a comma. The first write that fails is undone and returns its
 * errno, and later ones do nothing. */
int trace_file_append(trace_file *file, const char *events);

#endif
