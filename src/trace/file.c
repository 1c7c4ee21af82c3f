#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "trace/output.h"

/* Each write ends in this, and the next one starts on top of it. */
static const char ending[] = "\n]\n";

enum { DISOWNED = -1 };

struct trace_file {
    trace_file *next;
    dev_t device;
    ino_t inode;
    int descriptor;
    uint64_t origin;
    _Atomic uint64_t counts[SERIES_COUNT];

    quick_lock lock;
    off_t size; /* Without the ending. */
    bool has_stopped;
};

static trace_file *files;

/* ---- Writing */

uint64_t trace_file_origin(const trace_file *file) {
    return file->origin;
}

uint64_t trace_file_next(trace_file *file, trace_series series) {
    return ++file->counts[series];
}

/* The ending goes back where it was, so this needs no room on the disk. */
static void undo_write(const trace_file *file) {
    if (ftruncate(file->descriptor, file->size + (off_t)strlen(ending)) != 0) return;
    output_write(file->descriptor, file->size, (const char *[]){ending}, 1);
}

int trace_file_append(trace_file *file, const char *events) {
    int problem = 0;
    lock_take(&file->lock);
    if (!file->has_stopped) {
        /* The first event has no other before it. */
        const char *parts[] = {file->size == 1 ? events + 1 : events, ending};
        problem = output_write(file->descriptor, file->size, parts, COUNT_OF(parts));
        if (problem == 0) file->size += (off_t)strlen(parts[0]);
        if (problem != 0) undo_write(file);
        file->has_stopped = problem != 0;
    }
    lock_drop(&file->lock);
    return problem;
}

/* ---- Opening */

static gpurt_status cannot_write(const char *path, const char *reason, error_info *error) {
    return error_set(error, GPURT_ERROR_INVALID_ARGUMENT,
                     "cannot write a trace to \"%s\" (%s): set GPURT_TRACE to a file in a folder "
                     "that can be written, or unset it",
                     path, reason);
}

static trace_file *find_file(const struct stat *info) {
    trace_file *file = files;
    while (file != NULL && (file->device != info->st_dev || file->inode != info->st_ino))
        file = file->next;
    return file;
}

static gpurt_status start_file(const char *path, int descriptor, const struct stat *info,
                               trace_file **out, error_info *error) {
    int problem = ftruncate(descriptor, 0) != 0
                      ? errno
                      : output_write(descriptor, 0, (const char *[]){"[", ending}, 2);
    if (problem != 0) return cannot_write(path, strerror(problem), error);
    trace_file *file = malloc(sizeof *file);
    if (file == NULL) return error_no_memory(error);
    *file = (trace_file){.next = files,
                         .device = info->st_dev,
                         .inode = info->st_ino,
                         .descriptor = descriptor,
                         .origin = clock_now_ns(),
                         .size = 1};
    *out = files = file;
    return GPURT_OK;
}

/* Whether it starts as a trace does, or was cut off before that. An empty file does too. */
static bool is_a_trace(int descriptor) {
    static const char with_events[] = "[\n{\"ph\":", with_none[] = "[\n]\n";
    char start[sizeof with_events] = {0};
    ssize_t size = pread(descriptor, start, sizeof start - 1, 0);
    return size >= 0 &&
           (memcmp(start, with_events, (size_t)size) == 0 || strcmp(start, with_none) == 0);
}

/* Leaves `*out` NULL if the file is another process's. */
static gpurt_status claim_file(const char *path, int descriptor, trace_file **out,
                               error_info *error) {
    struct stat info;
    if (fstat(descriptor, &info) != 0) return cannot_write(path, strerror(errno), error);
    if (!S_ISREG(info.st_mode)) return cannot_write(path, "it is not a regular file", error);
    trace_file *known = find_file(&info);
    if (known != NULL) {
        if (known->descriptor != DISOWNED) *out = known;
        return GPURT_OK;
    }
    /* A file system that has no locks is no reason to go without a trace. */
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return GPURT_OK;
    if (is_a_trace(descriptor)) return start_file(path, descriptor, &info, out, error);
    return error_set(error, GPURT_ERROR_INVALID_ARGUMENT,
                     "\"%s\" is not a trace, so GPURT_TRACE will not replace it: remove it, or "
                     "name another file",
                     path);
}

/* In the place of a closed standard stream, it would get whatever is printed. */
static int open_above_standard_streams(const char *path) {
    /* Without O_NONBLOCK, opening a device could wait. */
    int first = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (first < 0 || first > STDERR_FILENO) return first;
    int moved = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), problem = errno;
    close(first);
    errno = problem;
    return moved;
}

static gpurt_status open_file(const char *path, trace_file **out, error_info *error) {
    int descriptor = open_above_standard_streams(path);
    if (descriptor < 0) return cannot_write(path, strerror(errno), error);
    gpurt_status status = claim_file(path, descriptor, out, error);
    if (*out == NULL || (*out)->descriptor != descriptor) close(descriptor);
    return status;
}

static gpurt_status expand(const char *pattern, char path[PATH_MAX], error_info *error) {
    enum { ROOM_FOR_ID = 16 };
    size_t size = 0;
    for (const char *next = pattern; *next != '\0'; next++) {
        if (size + ROOM_FOR_ID >= PATH_MAX)
            return cannot_write(pattern, strerror(ENAMETOOLONG), error);
        if (*next != '%' || *++next == '%') {
            path[size++] = *next;
        } else if (*next == 'p') {
            size += (size_t)snprintf(path + size, ROOM_FOR_ID, "%d", (int)getpid());
        } else {
            return error_set(error, GPURT_ERROR_INVALID_ARGUMENT,
                             "GPURT_TRACE is \"%s\", but a %% in it must be %%p, for the process "
                             "id, or %%%%",
                             pattern);
        }
    }
    path[size] = '\0';
    return GPURT_OK;
}

static gpurt_status open_sibling(const char *path, trace_file **out, error_info *error) {
    const char *slash = strrchr(path, '/'), *name = slash != NULL ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    int stem = (int)(dot != NULL && dot != name ? (size_t)(dot - path) : strlen(path));
    char sibling[PATH_MAX + 16];
    snprintf(sibling, sizeof sibling, "%.*s.%d%s", stem, path, (int)getpid(), path + stem);
    gpurt_status status = open_file(sibling, out, error);
    if (status != GPURT_OK || *out != NULL) return status;
    return cannot_write(sibling, "another process is writing it", error);
}

gpurt_status trace_file_open(const char *pattern, trace_file **out, error_info *error) {
    *out = NULL;
    char path[PATH_MAX];
    gpurt_status status = expand(pattern, path, error);
    if (status == GPURT_OK) status = open_file(path, out, error);
    return status == GPURT_OK && *out == NULL ? open_sibling(path, out, error) : status;
}

/* The lock's holder may be the very thread that exits, from a signal's handler. */
void trace_files_stop(void) {
    for (trace_file *file = files; file != NULL; file = file->next) {
        if (file->descriptor == DISOWNED || !lock_try_for_ms(&file->lock, EXIT_PATIENCE_MS))
            continue;
        file->has_stopped = true;
        lock_drop(&file->lock);
    }
}

void trace_files_disown(void) {
    for (trace_file *file = files; file != NULL; file = file->next) {
        if (file->descriptor != DISOWNED) close(file->descriptor);
        file->descriptor = DISOWNED;
    }
}
