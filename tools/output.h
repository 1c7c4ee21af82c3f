/* How the commands print. Results go to standard output, whose errors `main` checks once. */
#ifndef GPURT_TOOLS_OUTPUT_H
#define GPURT_TOOLS_OUTPUT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* A label, and beside it text that may have several lines. An empty label continues a row. */
void print_row(const char *label, const char *format, ...) PRINTF_LIKE(2, 3);

/* A line on standard error, after whatever has been printed so far. Returns EXIT_FAILURE. */
int complain(const char *format, ...) PRINTF_LIKE(1, 2);

typedef struct short_text {
    char text[48];
} short_text;

/* "12 bytes", "4 KiB", "1.5 GiB" */
short_text size_text(uint64_t bytes);
/* "1 entry", "2 entries" */
short_text count_text(uint64_t count, const char *one, const char *many);

#endif
