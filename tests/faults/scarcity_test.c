/* Runs the tour once for each allocation or driver call that it makes, and fails that one. */
#include "double/double.h"
#include "faults/tour.h"
#include "harness/internal.h"
#include "support/scarce_heap.h"

enum { CUDA_ERROR_OUT_OF_MEMORY = 2, CUDA_ERROR_UNKNOWN = 999 };

typedef struct sabotage {
    void (*plant)(uint64_t nth);
    bool (*withdraw)(void); /* True if it had not struck. */
    gpurt_status cause;
} sabotage;

static void sabotage_each_in_turn(sabotage how, tour_plan plan) {
    fixture *f = fixture_open(&(gpurt_client_desc){.devices = "host"});
    plan.source = file_text(f, TEST_FOLDER "/tour.cu");
    plan.cause = how.cause;
    /* This also fills the cache, and loads what a process loads once. */
    assert_int_equal(tour_run(&plan), 0);

    uint64_t nth = 0, noticed = 0;
    for (bool spared = false; !spared;) {
        plan.round = ++nth;
        how.plant(nth);
        size_t setbacks = tour_run(&plan);
        spared = how.withdraw();
        if (spared) assert_int_equal(setbacks, 0);
        noticed += setbacks > 0;
        backend_assert_clean();
    }
    print_message("%ju rounds, of which %ju had a call fail\n", (uintmax_t)nth, (uintmax_t)noticed);
    assert_true(noticed > nth / 4);
    fixture_close(f);
}

static void fail_allocation(uint64_t nth) {
    heap_countdown = nth;
}

static void fail_allocations_from(uint64_t nth) {
    heap_countdown = nth;
    heap_stays_empty = true;
}

static bool withdraw_allocation(void) {
    heap_stays_empty = false;
    return atomic_exchange(&heap_countdown, 0) > 0;
}

static const sabotage no_memory = {fail_allocation, withdraw_allocation, GPURT_ERROR_OUT_OF_MEMORY};

TEST(f06_each_host_allocation_may_fail) {
    sabotage_each_in_turn(no_memory, (tour_plan){0});
}

TEST(f06_host_memory_may_run_out_for_good_at_any_point) {
    sabotage_each_in_turn((sabotage){fail_allocations_from, withdraw_allocation, no_memory.cause},
                          (tour_plan){0});
}

TEST(f06_each_host_allocation_may_fail_in_checked_mode) {
    sabotage_each_in_turn(no_memory, (tour_plan){.checked = true});
}

TEST(f06_each_host_allocation_of_a_cold_compile_may_fail) {
    sabotage_each_in_turn(no_memory, (tour_plan){.only_compiles = true});
}

static void exhaust_driver(uint64_t nth) {
    DRIVER_FUNCTION(cuda_double_fail_call)(NULL, nth, CUDA_ERROR_OUT_OF_MEMORY);
}

static void confuse_driver(uint64_t nth) {
    DRIVER_FUNCTION(cuda_double_fail_call)(NULL, nth, CUDA_ERROR_UNKNOWN);
}

static bool withdraw_call(void) {
    return DRIVER_FUNCTION(cuda_double_cancel_failure)();
}

TEST(f06_each_driver_call_may_fail) {
    if (backend_under_test() != ON_DOUBLE) test_skip("only the double's calls can be made to fail");
    sabotage_each_in_turn((sabotage){exhaust_driver, withdraw_call, GPURT_ERROR_OUT_OF_MEMORY},
                          (tour_plan){0});
    sabotage_each_in_turn((sabotage){confuse_driver, withdraw_call, GPURT_ERROR_INTERNAL},
                          (tour_plan){0});
}
