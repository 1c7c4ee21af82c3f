/* What a client may have very many of, and the operations on one of them. */
#ifndef GPURT_BENCH_POPULATIONS_H
#define GPURT_BENCH_POPULATIONS_H

#include "workloads.h"

/* A population has as many vacant places as members. */
typedef enum side { MEMBERS, VACANCIES, SIDES } side;

typedef struct operation {
    const char *name;
    gpurt_status (*run)(const workbench *bench, gpurt_handle *subject);
    gpurt_status expected;
    side side; /* Where its subject comes from. */
} operation;

/* The last operation makes a vacancy a member, the one before does the reverse, and the rest
 * change neither. */
enum { OPERATIONS = 5, ADD = OPERATIONS - 1 };

typedef struct population_kind {
    const char *name;
    size_t few, many;
    bool is_sliced; /* Its places are the slices of one allocation. Otherwise they start empty. */
    operation operations[OPERATIONS];
} population_kind;

extern const population_kind live_allocations, tainted_slices;

#endif
