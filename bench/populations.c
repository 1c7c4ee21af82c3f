#include "populations.h"

static gpurt_status allocate(const workbench *bench, gpurt_handle *subject) {
    return gpurt_alloc(bench->stream, BUFFER_BYTES, subject);
}

static gpurt_status release(const workbench *bench, gpurt_handle *subject) {
    (void)bench;
    return gpurt_free(*subject);
}

static gpurt_status launch_into(const workbench *bench, gpurt_handle *subject) {
    return workbench_launch(bench, *subject, bench->x);
}

static gpurt_status launch_from(const workbench *bench, gpurt_handle *subject) {
    return workbench_launch(bench, bench->out, *subject);
}

static gpurt_status check(const workbench *bench, gpurt_handle *subject) {
    (void)bench;
    return gpurt_check(subject, 1);
}

static gpurt_status read_back(const workbench *bench, gpurt_handle *subject) {
    char bytes[BUFFER_BYTES];
    return gpurt_read(bench->stream, *subject, bytes, sizeof bytes);
}

static gpurt_status taint(const workbench *bench, gpurt_handle *subject) {
    return gpurt_taint(bench->stream, *subject, "one of many");
}

const population_kind live_allocations = {
    .name = "live allocations",
    .few = 10000,
    .many = 1000000,
    .operations = {{"launch", launch_into, GPURT_OK, MEMBERS},
                   {"check", check, GPURT_OK, MEMBERS},
                   {"read", read_back, GPURT_OK, MEMBERS},
                   {"free", release, GPURT_OK, MEMBERS},
                   {"allocate", allocate, GPURT_OK, VACANCIES}},
};

const population_kind tainted_slices = {
    .name = "tainted slices",
    .few = 1000,
    .many = 100000,
    .is_sliced = true,
    .operations = {{"check a tainted one", check, GPURT_TAINTED, MEMBERS},
                   {"launch on a tainted one", launch_from, GPURT_TAINTED, MEMBERS},
                   {"launch on a good one", launch_from, GPURT_OK, VACANCIES},
                   {"heal by a launch", launch_into, GPURT_OK, MEMBERS},
                   {"taint", taint, GPURT_OK, VACANCIES}},
};
