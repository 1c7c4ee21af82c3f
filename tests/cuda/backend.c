/* Opening GPUs, code, memory and timers. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

TEST(a_gpu_describes_itself) {
    setenv("CUDA_DOUBLE_DEVICES", "90,86", 1);
    rig_open();
    unsetenv("CUDA_DOUBLE_DEVICES");
    const device *gpu = rig.gpus[1].device;
    assert_string_equal(gpu->label, "cuda:1");
    assert_int_equal(gpu->info.backend, GPURT_BACKEND_CUDA);
    assert_int_equal(gpu->info.arch, 86);
    assert_int_equal(gpu->target.arch, 86);
    assert_int_equal(gpu->target.driver_version, 13000);
    assert_int_equal(gpu->max_grid.y, 65535);
    assert_int_equal(gpu->max_block.z, 64);
    assert_true(gpu->most_urgent <= gpu->least_urgent);
    rig_close();
}

TEST(a_busy_gpu_is_unavailable) {
    setenv("CUDA_DOUBLE_MODE", "busy", 1);
    rig_reset();
    unsetenv("CUDA_DOUBLE_MODE");
    assert_status(rig_try_open(), GPURT_ERROR_UNAVAILABLE);
    assert_contains(error_text(&rig.error), "CUDA_ERROR_DEVICE_UNAVAILABLE");
    rig_close();
}

TEST(a_forked_child_is_refused_without_a_driver_call) {
    rig_reset();
    pid_t child = fork();
    if (child == 0) {
        uint32_t count;
        _exit(cuda_count_devices(&count, &rig.error));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), GPURT_ERROR_UNAVAILABLE);
}

TEST(a_launch_may_use_all_the_shared_memory_that_its_kernel_leaves) {
    rig_open();
    const test_gpu *gpu = &rig.gpus[0];
    assert_int_equal(gpu->append_limits.static_shared_bytes, 1024);
    assert_int_equal(gpu->append_limits.max_dynamic_shared_bytes,
                     gpu->device->info.max_shared_bytes - 1024);
    assert_true(gpu->append_limits.max_dynamic_shared_bytes > 48 << 10);

    device_pointer word = new_word(0);
    device_queue *queue = new_queue(0);
    work launch = launch_of(gpu->append, &(kernel_params){word.address, 7}, 0);
    launch.as.launch.shared_bytes = gpu->append_limits.max_dynamic_shared_bytes;
    assert_ok(wait_for(queue, submit(queue, launch)));
    assert_int_equal(read_word(word), 7);
    rig_close();
}

TEST(a_module_variable_has_an_address) {
    rig_open();
    device_pointer answer = {rig.gpus[1].device, MEMORY_DEVICE, 0};
    assert_ok(rig.ops->variable_find(rig.gpus[1].module, &(ptx_variable){.name = "answer"},
                                     &answer.address, &rig.error));
    assert_int_equal(read_word(answer), 42);
    rig_close();
}

TEST(ptx_that_the_driver_rejects_is_a_compile_error) {
    rig_open();
    device_module *module;
    device_code code = {.parsed = &(ptx_module){0},
                        .ptx = ".version 99.0\n.target sm_75\n.address_size 64\n"};
    assert_status(rig.ops->module_load(rig.gpus[0].device, &code, &module, &rig.error),
                  GPURT_ERROR_COMPILE);
    assert_contains(error_text(&rig.error), "update the driver");
    rig_close();
}

TEST(running_out_of_memory_leaves_the_gpu_usable) {
    rig_open();
    device_pointer huge;
    assert_status(try_new_memory(0, MEMORY_DEVICE, (size_t)1 << 50, &huge),
                  GPURT_ERROR_OUT_OF_MEMORY);
    assert_contains(error_text(&rig.error), "1125899906842624 bytes");
    assert_int_equal(read_word(new_word(0)), 0);
    rig_close();
}

static void expect_objection(uintptr_t address, size_t size, const char *words) {
    memory_kind kind;
    assert_status(rig.ops->inspect(rig.gpus[0].device, address, size, &kind, &rig.error),
                  GPURT_ERROR_INVALID_ARGUMENT);
    assert_contains(error_text(&rig.error), words);
}

TEST(foreign_memory_is_accepted_only_if_the_gpu_can_use_all_of_it) {
    rig_open();
    for (memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        uintptr_t address = new_memory(0, kind, 4096).address;
        memory_kind found = MEMORY_KINDS;
        assert_ok(rig.ops->inspect(rig.gpus[0].device, address + 96, 4000, &found, &rig.error));
        assert_int_equal(found, kind);
        expect_objection(address + 96, 4001, "past the end");
        expect_objection(address, SIZE_MAX, "past the end");
    }
    expect_objection(new_memory(1, MEMORY_DEVICE, 64).address, 64, "another GPU");
    expect_objection((uintptr_t)&rig, 4, "does not know");
    rig_close();
}

TEST(timers_measure_the_work_between_them) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer gate = new_gate(0);
    device_timer *start, *end;
    assert_ok(rig.ops->timer_create(queue->device, &start, &rig.error));
    assert_ok(rig.ops->timer_create(queue->device, &end, &rig.error));
    submit(queue, (work){WORK_TIMESTAMP, .as.timer = start});
    spin_at(queue, gate, 0);
    uint64_t last = submit(queue, (work){WORK_TIMESTAMP, .as.timer = end});
    let_spin(queue, gate, 6);
    open_gate(gate);
    assert_ok(wait_for(queue, last));

    double ms = 0;
    assert_ok(rig.ops->timer_elapsed_ms(start, end, &ms, &rig.error));
    assert_true(ms > 5);
    rig.ops->timer_destroy(start);
    rig_close();
}
