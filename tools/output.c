#include "output.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { LABEL_WIDTH = 11 };

void print_row(const char *label, const char *format, ...) {
    text_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);

    const char *line = text.failed ? "(out of memory)" : text.data;
    do {
        size_t length = strcspn(line, "\n");
        printf("%-*s %.*s\n", LABEL_WIDTH, label, (int)length, line);
        line += length + (line[length] == '\n');
        label = "";
    } while (*line != '\0');
    text_discard(&text);
}

int complain(const char *format, ...) {
    fflush(stdout);
    va_list arguments;
    va_start(arguments, format);
    fputs("gpurt: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return EXIT_FAILURE;
}

short_text count_text(uint64_t count, const char *one, const char *many) {
    short_text out;
    snprintf(out.text, sizeof out.text, "%" PRIu64 " %s", count, count == 1 ? one : many);
    return out;
}

short_text size_text(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024) return count_text(bytes, "byte", "bytes");
    size_t unit = 0;
    uint64_t scale = 1024;
    for (; unit + 1 < COUNT_OF(units) && bytes / scale >= 1024; unit++) scale *= 1024;
    short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", bytes % scale != 0,
             (double)bytes / (double)scale, units[unit]);
    return out;
}
