/* What each workload costs against a driver that does nothing. These are counts, not times, so
 * they repeat from run to run, and the program fails if one is beyond its limit. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "callgrind.h"
#include "heap_count.h"
#include "null_driver.h"
#include "workloads.h"

enum { STEPS = 50000 };

static const char *const cost_names[COSTS] = {
    [INSTRUCTIONS] = "instructions",
    [HEAP_ALLOCATIONS] = "heap allocations",
    [QUEUEING_CALLS] = "driver calls that queue",
    [DRIVER_CALLS] = "driver calls of any kind",
};

/* Fills in every total but the instructions. */
static void count_calls(const workload *work, unsigned steps, double totals[COSTS]) {
    workbench bench = workbench_open(work, "cuda");
    workload_run(work, &bench, WARM_UP_STEPS);
    uint64_t allocations = heap_allocations();
    if (allocations == 0) errx(EXIT_FAILURE, "heap allocations are not being counted");

    driver_calls before = null_driver_calls();
    workload_run(work, &bench, steps);
    driver_calls after = null_driver_calls();

    totals[HEAP_ALLOCATIONS] = (double)(heap_allocations() - allocations);
    totals[QUEUEING_CALLS] = (double)(after.queueing - before.queueing);
    totals[DRIVER_CALLS] = (double)(after.all - before.all);
    if (after.launches - before.launches != (uint64_t)steps * work->launches)
        errx(EXIT_FAILURE, "%s: not every launch reached the null driver", work->name);
    workbench_close(&bench);
}

/* The difference between two runs leaves out start-up, and keeps work done on other threads. */
static double count_instructions(size_t row) {
    uint64_t without = 0, with = 0;
    if (!callgrind_count(row, 0, &without) || !callgrind_count(row, STEPS, &with)) return NAN;
    return (double)with - (double)without;
}

static bool print_cost(const char *name, int decimals, double each, double limit) {
    bool over = limit != NO_LIMIT && each > limit;
    printf("  %-26s", name);
    if (isnan(each)) {
        puts("not measured: install valgrind");
        return true;
    }
    printf("%10.*f", decimals, each);
    if (limit != NO_LIMIT) printf("   at most %-6g %s", limit, over ? "OVER" : "ok");
    putchar('\n');
    return !over;
}

/* `instructions` are those of the row before, and then of this one. */
static bool report(size_t row, double *instructions) {
    const workload *work = &workloads[row];
    double totals[COSTS];
    count_calls(work, STEPS, totals); /* First, so that the runs under valgrind compile nothing. */
    totals[INSTRUCTIONS] = count_instructions(row);

    bool within = true;
    puts(work->name);
    for (cost kind = 0; kind < COSTS; kind++)
        within &= print_cost(cost_names[kind], kind == INSTRUCTIONS ? 0 : 3, totals[kind] / STEPS,
                             work->limits[kind]);
    if (work->growth_limit != 0)
        within &= print_cost("over the row before", 3, totals[INSTRUCTIONS] / *instructions,
                             work->growth_limit);
    *instructions = totals[INSTRUCTIONS];
    return within;
}

int main(int argc, char **argv) {
    if (argc == 3 && strtoul(argv[1], NULL, 10) < workload_count) {
        double totals[COSTS];
        count_calls(&workloads[strtoul(argv[1], NULL, 10)], strtoul(argv[2], NULL, 10), totals);
        return EXIT_SUCCESS;
    }
    if (argc != 1) errx(2, "usage: %s [<workload number> <steps>]", argv[0]);

    bool within = true;
    printf("Costs against a driver that does nothing, each the mean of %d\n", STEPS);
    double instructions = NAN;
    for (size_t row = 0; row < workload_count; row++) within &= report(row, &instructions);
    return within ? EXIT_SUCCESS : EXIT_FAILURE;
}
