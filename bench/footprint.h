/* How much memory the process holds. */
#ifndef GPURT_BENCH_FOOTPRINT_H
#define GPURT_BENCH_FOOTPRINT_H

#include <stdbool.h>

/* In blocks from malloc that have not been freed. */
double heap_bytes(void);

/* Allocates, launches, reads and frees a million times, and prints what that added. False if the
 * process grew. */
bool report_cycles(const char *devices);

#endif
