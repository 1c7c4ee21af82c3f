#include "trace/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "conformance/process.h"

static const char *folder;
static pid_t folder_owner;
static json_t *events;

static void clear_up(void) {
    json_decref(events);
    if (getpid() == folder_owner) folder_remove(folder);
}

const char *trace_path(const char *format, ...) {
    static char path[1024];
    if (folder == NULL) {
        folder = folder_create();
        folder_owner = getpid();
        atexit(clear_up);
    }
    size_t size = (size_t)snprintf(path, sizeof path, "%s/", folder);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + size, sizeof path - size, format, arguments);
    va_end(arguments);
    return path;
}

void trace_to(const char *name) {
    assert_int_equal(setenv("GPURT_TRACE", trace_path("%s", name), 1), 0);
}

fixture *traced_fixture(void) {
    /* The process would add to a file that it has open. */
    remove(trace_path("trace.json"));
    trace_to("trace.json");
    return fixture_open(&(gpurt_client_desc){.max_streams = 8});
}

gpurt_handle labelled(fixture *f, const char *label) {
    gpurt_handle buffer = new_buffer(f, f->work, sizeof(int32_t));
    assert_ok(gpurt_set_label(buffer, label));
    return buffer;
}

/* ---- One event */

static double number_of(const json_t *event, const char *key) {
    return json_number_value(json_object_get(event, key));
}

double start_of(const json_t *event) {
    return number_of(event, "ts");
}

double end_of(const json_t *event) {
    return start_of(event) + number_of(event, "dur");
}

const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : "";
}

const char *detail_of(const json_t *event, const char *key) {
    return text_of(json_object_get(event, "args"), key);
}

json_int_t count_of(const json_t *event, const char *key) {
    const json_t *count = json_object_get(json_object_get(event, "args"), key);
    assert_true(json_is_integer(count));
    return json_integer_value(count);
}

static bool is(const json_t *event, const char *phase, const char *name) {
    return strcmp(text_of(event, "ph"), phase) == 0 &&
           (name == NULL || strcmp(text_of(event, "name"), name) == 0);
}

static bool agree(const json_t *a, const json_t *b, const char *key) {
    return number_of(a, key) == number_of(b, key);
}

/* ---- All of them */

#define EACH_EVENT(event)                                                             \
    for (size_t event##_index = 0; ((event) = json_array_get(events, event##_index)); \
         event##_index++)

const json_t *trace_events(void) {
    return events;
}

static const char *name_given(const json_t *to, const char *what, const char *key) {
    const json_t *event;
    EACH_EVENT(event) {
        if (is(event, "M", what) && agree(event, to, key)) return detail_of(event, "name");
    }
    fail_msg("`%s` has no %s", text_of(to, "name"), what);
    return "";
}

const char *track_of(const json_t *event) {
    return name_given(event, "thread_name", "tid");
}

const char *group_of(const json_t *event) {
    return name_given(event, "process_name", "pid");
}

size_t slice_count(const char *name) {
    size_t count = 0;
    const json_t *event;
    EACH_EVENT(event) count += is(event, "X", name);
    return count;
}

const json_t *nth_slice(const char *name, size_t skipped) {
    const json_t *event;
    EACH_EVENT(event) {
        if (is(event, "X", name) && skipped-- == 0) return event;
    }
    json_dumpf(events, stderr, JSON_INDENT(0) | JSON_COMPACT);
    fail_msg("too few slices are named `%s`", name);
    return NULL;
}

static bool starts(const json_t *end, const json_t *target) {
    return agree(end, target, "tid") && agree(end, target, "ts");
}

/* An arrow's two ends are neighbours in the file. */
bool has_arrow(const char *kind, const json_t *from, const json_t *to) {
    for (size_t i = 1; i < json_array_size(events); i++) {
        const json_t *tail = json_array_get(events, i - 1), *head = json_array_get(events, i);
        if (is(tail, "s", kind) && starts(tail, from) && starts(head, to)) return true;
    }
    return false;
}

size_t arrow_count(const char *kind) {
    size_t count = 0;
    const json_t *event;
    EACH_EVENT(event) count += is(event, "s", kind);
    return count;
}

/* ---- What a viewer demands */

static int by_track_and_start(const void *left, const void *right) {
    const json_t *a = *(const json_t *const *)left, *b = *(const json_t *const *)right;
    const char *key = agree(a, b, "tid") ? "ts" : "tid";
    return (number_of(a, key) > number_of(b, key)) - (number_of(a, key) < number_of(b, key));
}

static void check_nesting(const json_t *const *slices, size_t count) {
    const double rounding = 0.0005;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !agree(slices[i - 1], slices[i], "tid")) {
            assert_string_not_equal(track_of(slices[i]), "");
            assert_string_not_equal(group_of(slices[i]), "");
        }
        double end = end_of(slices[i]);
        for (size_t j = i + 1; j < count && agree(slices[i], slices[j], "tid") &&
                               start_of(slices[j]) < end - rounding;
             j++) {
            if (end_of(slices[j]) > end + rounding)
                fail_msg("`%s` overlaps `%s`", text_of(slices[j], "name"),
                         text_of(slices[i], "name"));
        }
    }
}

static void check_arrows(const json_t *const *slices, size_t count) {
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *tail = json_array_get(events, i), *head = json_array_get(events, i + 1);
        if (!is(tail, "s", NULL)) continue;
        assert_true(is(head, "f", text_of(tail, "name")) && agree(tail, head, "id"));
        assert_true(start_of(tail) < start_of(head));
        assert_non_null(bsearch(&tail, slices, count, sizeof *slices, by_track_and_start));
        assert_non_null(bsearch(&head, slices, count, sizeof *slices, by_track_and_start));
    }
}

void trace_load(const char *path) {
    json_error_t error;
    json_decref(events);
    events = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    if (!json_is_array(events)) fail_msg("%s, line %d: %s", path, error.line, error.text);

    const json_t **slices = calloc(json_array_size(events) + 1, sizeof *slices), *event;
    assert_non_null(slices);
    size_t count = 0;
    EACH_EVENT(event) {
        if (is(event, "X", NULL)) slices[count++] = event;
    }
    qsort(slices, count, sizeof *slices, by_track_and_start);
    check_nesting(slices, count);
    check_arrows(slices, count);
    free(slices);
}

void close_and_load(fixture *f) {
    fixture_close(f);
    trace_load(trace_path("trace.json"));
}
