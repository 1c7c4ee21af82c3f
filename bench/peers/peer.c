#include "peer.h"

#include <err.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "workloads.h"

typedef struct session {
    const peer *runtime;
    const workload *load;
    job work;
    unsigned launches; /* So far. */
} session;

/* Some peers compute in this memory, so it has the huge pages that gpurt advises for its own.
 * It lasts as long as the process. */
static void *zeros(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) err(EXIT_FAILURE, "allocating %zu bytes", size);
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

static job job_with_buffers(const problem *task) {
    job work = task->work;
    uint64_t random = 1;
    for (size_t input = 0; input < work.input_count; input++) {
        work.inputs[input] = zeros(work.input_sizes[input]);
        for (size_t i = 0; i < work.input_sizes[input] / sizeof(float); i++) {
            random = random * 6364136223846793005u + 1442695040888963407u;
            uint64_t level = (random >> 32) * task->levels >> 32;
            work.inputs[input][i] = (float)level / (float)task->levels;
        }
    }
    work.output = zeros(work.output_size);
    return work;
}

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void launch(session *run, unsigned count) {
    run->runtime->launch(count);
    run->launches += count;
}

static void launch_and_read(session *run) {
    launch(run, 1);
    run->runtime->read();
}

static double idle_load(void) {
    enum { SETTLE_US = 10000, WATCH_US = 250000 };
    usleep(SETTLE_US);
    double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
    usleep(WATCH_US);
    return (seconds(CLOCK_PROCESS_CPUTIME_ID) - start) / (WATCH_US / 1e6);
}

static double measure_round(session *run) {
    /* The process was stopped while the others ran: wake its threads and refill the caches. */
    launch(run, 1);
    run->runtime->wait();

    unsigned repeats = run->load->repeats;
    double start = seconds(CLOCK_MONOTONIC);
    switch (run->load->what) {
    case MEASURE_LAUNCHES:
        launch(run, repeats);
        run->runtime->wait();
        break;
    case MEASURE_ROUND_TRIPS:
        for (unsigned i = 0; i < repeats; i++) launch_and_read(run);
        break;
    case MEASURE_RETURN: launch(run, repeats); break;
    case MEASURE_IDLE: return idle_load();
    }
    double elapsed = seconds(CLOCK_MONOTONIC) - start;
    run->runtime->wait();
    return elapsed / repeats;
}

static bool result_is_right(const session *run) {
    const problem *task = run->load->task;
    const job *work = &run->work;
    size_t count = work->output_size / sizeof(float);
    double *solution = zeros(count * sizeof *solution);
    task->solve(work, solution);
    run->runtime->read();
    for (size_t i = 0; i < count; i++) {
        double expected = solution[i] * (task->accumulates ? run->launches : 1);
        double got =
            task->counts ? (double)((unsigned *)work->output)[i] : ((float *)work->output)[i];
        if (fabs(got - expected) <= task->tolerance) continue;
        warnx("%s: element %zu is %.9g, not %.9g", run->load->name, i, got, expected);
        return false;
    }
    return true;
}

int peer_serve(const peer *runtime, const char *workload_name) {
    const workload *load = workload_find(workload_name);
    if (load == NULL) errx(EXIT_FAILURE, "the argument must name a workload of workloads.c");
    session run = {runtime, load, job_with_buffers(load->task), 0};
    setlinebuf(stdout);

    runtime->prepare(&run.work);
    launch_and_read(&run);
    puts("ready");
    for (int c; (c = getchar()) != EOF;)
        if (c == '\n') printf("%.6g\n", measure_round(&run));
    return result_is_right(&run) ? EXIT_SUCCESS : EXIT_FAILURE;
}
