#include "base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const char *gpurt_status_name(gpurt_status status) {
#define NAME(status) [status] = #status
    static const char *const names[] = {
        NAME(GPURT_OK),
        NAME(GPURT_NOT_READY),
        NAME(GPURT_TAINTED),
        NAME(GPURT_ERROR_INVALID_ARGUMENT),
        NAME(GPURT_ERROR_INVALID_HANDLE),
        NAME(GPURT_ERROR_INVALID_STATE),
        NAME(GPURT_ERROR_COMPILE),
        NAME(GPURT_ERROR_LIMIT),
        NAME(GPURT_ERROR_OUT_OF_MEMORY),
        NAME(GPURT_ERROR_FAULT),
        NAME(GPURT_ERROR_TIMEOUT),
        NAME(GPURT_ERROR_DEVICE_LOST),
        NAME(GPURT_ERROR_UNAVAILABLE),
        NAME(GPURT_ERROR_UNSUPPORTED),
        NAME(GPURT_ERROR_EXTERNAL),
        NAME(GPURT_ERROR_INTERNAL),
    };
#undef NAME
    return (size_t)status < COUNT_OF(names) ? names[status] : "(unknown status)";
}

static void error_take(error_info *error, gpurt_status status, char *owned_text) {
    free(error->text);
    *error = (error_info){status, owned_text};
}

void error_format(error_info *error, gpurt_status status, const char *format, ...) {
    text_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    error_take(error, status, text_finish(&text));
}

gpurt_status error_prefix(error_info *error, const char *format, ...) {
    text_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    text_add(&text, error_text(error));
    char *longer = text_finish(&text);
    if (longer != NULL) error_take(error, error->status, longer);
    return error->status;
}

gpurt_status error_copy(error_info *to, const error_info *from) {
    error_take(to, from->status, from->text == NULL ? NULL : strdup(from->text));
    return to->status;
}

const char *error_text(const error_info *error) {
    return error->text != NULL ? error->text : gpurt_status_name(error->status);
}

void error_clear(error_info *error) {
    error_take(error, GPURT_OK, NULL);
}

static _Thread_local error_info latest;
static pthread_key_t latest_key; /* Only for its destructor. */
static bool have_latest_key;

static void free_latest(void *error) {
    error_clear(error);
}

static void create_latest_key(void) {
    have_latest_key = pthread_key_create(&latest_key, free_latest) == 0;
}

gpurt_status error_publish(error_info *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_latest_key);
    if (have_latest_key) pthread_setspecific(latest_key, &latest);
    error_take(&latest, error->status, error->text);
    *error = (error_info){0};
    return latest.status;
}

const char *gpurt_error_message(void) {
    return latest.status == GPURT_OK ? "" : error_text(&latest);
}
