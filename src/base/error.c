#include "base/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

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
