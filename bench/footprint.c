#include "footprint.h"

#include <err.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "workloads.h"

/* The slack is for pages of a stack or a ring that are first touched late. To leak the smallest
 * block once in a hundred cycles would go beyond it. */
enum { WARM_UP_CYCLES = 20000, CYCLES = 1000000, SLACK_BYTES = 256 << 10 };

double heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static double resident_bytes(void) {
    FILE *file = fopen("/proc/self/statm", "r");
    double pages;
    if (file == NULL || fscanf(file, "%*s %lf", &pages) != 1) err(EXIT_FAILURE, "/proc/self/statm");
    fclose(file);
    return pages * (double)sysconf(_SC_PAGESIZE);
}

static void cycle(const workbench *bench, unsigned count) {
    char result[BUFFER_BYTES];
    for (unsigned i = 0; i < count; i++) {
        gpurt_handle buffer;
        must(gpurt_alloc(bench->stream, sizeof result, &buffer));
        must(workbench_launch(bench, buffer, bench->x));
        must(gpurt_read(bench->stream, buffer, result, sizeof result));
        must(gpurt_free(buffer));
    }
}

bool report_cycles(const char *devices) {
    workbench bench = workbench_open(&workloads[0], devices);
    cycle(&bench, WARM_UP_CYCLES);
    double resident = -resident_bytes(), heap = -heap_bytes();
    cycle(&bench, CYCLES);
    heap += heap_bytes();
    resident += resident_bytes();
    workbench_close(&bench);

    bool is_level = heap <= SLACK_BYTES && resident <= SLACK_BYTES;
    printf("  %-6s heap %+.0f bytes, resident %+.0f bytes   at most %d  %s\n", devices, heap,
           resident, SLACK_BYTES, is_level ? "ok" : "OVER");
    return is_level;
}
