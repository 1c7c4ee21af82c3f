/* An engine on five small devices, and a few jobs for it. */
#ifndef GPURT_TESTS_ENGINE_RIG_H
#define GPURT_TESTS_ENGINE_RIG_H

#include <gpurt_compute.h>

#include "harness/harness.h"

enum { DEVICES = 5, ALL_DEVICES = 31, CAPACITY = 1 << 20, COLUMNS = 256, FEW_ROWS = 4 };
/* Rows of which an input and an output take a quarter of a device, and one and a half. */
enum { QUARTER_ROWS = 128, TOO_MANY_ROWS = 767 };

/* Reopens the fixture, by default with DEVICES devices of CAPACITY bytes. */
void use_devices(fixture *f, gpurt_client_desc desc);
/* The caller destroys these. `open_engine` calls `use_devices` first. */
gpurt_engine *new_engine(fixture *f, gpurt_engine_desc desc);
gpurt_engine *open_engine(fixture *f, gpurt_engine_desc desc);
gpurt_reservation *reserve(gpurt_engine *engine, uint64_t devices, size_t bytes);
/* Leaves half of the device free, but in pieces too small for a job of QUARTER_ROWS. */
void fragment(fixture *f, uint32_t device);

typedef enum job_kind {
    ADD_ROW,     /* Adds the second input, a row, to each row of the first. */
    SUM_COLUMNS, /* That, summed over its first axis. */
    NO_KERNEL,   /* Has an empty result, so no budget can be too small for it. */
    SLOW,        /* Keeps every core busy for many milliseconds. */
} job_kind;

/* Its tensors are the fixture's. The output starts as UNTOUCHED. */
typedef struct job {
    gpurt_computation *computation;
    gpurt_tensor inputs[2], output;
    gpurt_execution_info info;
} job;
#define UNTOUCHED (-1.0F)

gpurt_value build(gpurt_builder *builder, job_kind kind, const gpurt_tensor *inputs);
job new_job(fixture *f, gpurt_engine *engine, job_kind kind, size_t rows);
/* Safe on any thread. */
gpurt_status execute(job *job);
bool has_added_row(const job *job);
bool is_untouched(const job *job);
/* Executes a new job and destroys it. */
gpurt_execution_info execute_once(fixture *f, gpurt_engine *engine, job_kind kind, size_t rows,
                                  gpurt_status expected);

gpurt_engine_summary summary_of(gpurt_engine *engine);
gpurt_device_health health_of(gpurt_engine *engine, uint32_t device);
uint64_t placed(gpurt_engine *engine, size_t bytes);

#endif
