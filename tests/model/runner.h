/* Takes a program through gpurt and the oracle side by side. */
#ifndef GPURT_TESTS_MODEL_RUNNER_H
#define GPURT_TESTS_MODEL_RUNNER_H

#include "world.h"

typedef struct verdict {
    unsigned commands;    /* The steps that were taken. */
    unsigned late_faults; /* How often queued work turned out to have failed. */
    unsigned values;      /* The bytes whose value was compared. */
    char difference[768]; /* The first one. Empty if there was none. */
} verdict;

verdict run_program(world *w, const program *p);

#endif
