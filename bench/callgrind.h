#ifndef GPURT_BENCH_CALLGRIND_H
#define GPURT_BENCH_CALLGRIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Runs this program again under callgrind, as `<program> <workload> <steps>`, and counts the
 * instructions of all its threads. False if valgrind is not installed; exits on other failures. */
bool callgrind_count(size_t workload, unsigned steps, uint64_t *out);

#endif
