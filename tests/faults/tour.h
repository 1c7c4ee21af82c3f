/* A program that makes every kind of call, and carries on when one fails. */
#ifndef GPURT_TESTS_FAULTS_TOUR_H
#define GPURT_TESTS_FAULTS_TOUR_H

#include "harness/harness.h"

typedef struct tour_plan {
    const char *source; /* Of tour.cu. */
    gpurt_status cause; /* What a call may fail with, besides GPURT_TAINTED. */
    uint64_t round;     /* For messages. */
    bool checked;
    bool only_compiles; /* One launch, with no cache. */
} tour_plan;

/* Gives how many calls failed. Fails the test on any other status than the plan allows, on a
 * clean read of wrong bytes, and on a `release` that was not called exactly once. */
size_t tour_run(const tour_plan *plan);

#endif
