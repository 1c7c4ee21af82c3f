/* Two GPUs of the driver double, driven through device_ops as the core drives them. */
#ifndef GPURT_TESTS_CUDA_FIXTURE_H
#define GPURT_TESTS_CUDA_FIXTURE_H

#include <cuda.h>

#include "base/clock.h"
#include "cuda/cuda_backend.h"
#include "double/double.h"
#include "support/runner.h"

#define MIB ((size_t)1 << 20)

typedef enum news_kind { NEWS_FAILED, NEWS_STUCK, NEWS_LOST } news_kind;

/* One call of the listener. */
typedef struct news {
    news_kind kind;
    const void *subject; /* The queue that is stuck, or the device that is lost. */
    uint64_t from, culprit;
    gpurt_status status;
} news;

typedef struct test_gpu {
    device *device;
    device_module *module;
    device_function *append, *spin;
    function_limits append_limits;
} test_gpu;

typedef struct test_rig {
    const device_ops *ops;
    test_gpu gpus[2];
    error_info error;
    _Atomic uint64_t sequence;
    news heard[16];
    atomic_size_t heard_count;
} test_rig;

extern test_rig rig;
extern const char test_kernels[];

#define assert_ok(call) assert_status(call, GPURT_OK)
#define assert_status(call, expected) check_status(call, expected, __FILE__, __LINE__)
void check_status(gpurt_status status, gpurt_status expected, const char *file, int line);

/* A fresh driver, with nothing opened. */
void rig_reset(void);
gpurt_status rig_try_open(void);
void rig_open(void);
/* Frees what `new_memory` gave, and closes the GPUs with whatever else is on them. */
void rig_abandon(void);
/* The same, and checks that the driver got everything back and saw no rule broken. */
void rig_close(void);
/* A kernel of the module that each GPU has loaded. */
const ptx_function *test_kernel(const char *name);

gpurt_status try_new_memory(int gpu, memory_kind kind, size_t size, device_pointer *out);
device_pointer new_memory(int gpu, memory_kind kind, size_t size);
device_pointer at(device_pointer pointer, size_t offset);
device_queue *new_queue(int gpu);
/* A word of device memory that holds 0. */
device_pointer new_word(int gpu);
uint32_t read_word(device_pointer word);

/* What both test kernels take. */
typedef struct kernel_params {
    uint64_t address;
    uint32_t number;
} kernel_params;

work launch_of(device_function *function, kernel_params *params, uint32_t budget_ms);
work copy_of(device_pointer to, device_pointer from, size_t size);
work fill_of(device_pointer to, size_t size, const void *pattern, uint32_t pattern_size);
work upload_of(device_pointer to, const void *from, size_t size);

/* Under the next number, which is `rig.sequence` afterwards. A refusal is covered by WORK_NONE. */
gpurt_status try_submit(device_queue *queue, work item);
/* These return the work's number, if no other thread is submitting. */
uint64_t submit(device_queue *queue, work item);
uint64_t append(device_queue *queue, device_pointer word, uint32_t digit);
/* For the next number. */
void follow(device_queue *queue, device_queue *other, uint64_t until);
gpurt_status wait_for(device_queue *queue, uint64_t until);

/* Pinned memory on which a kernel spins until the gate is opened. */
device_pointer new_gate(int gpu);
uint64_t spin_at(device_queue *queue, device_pointer gate, uint32_t budget_ms);
/* Returns once the kernel has run for `ms` at least. Only the double is asked meanwhile. */
void let_spin(device_queue *queue, device_pointer gate, uint32_t ms);
void open_gate(device_pointer gate);

/* Makes the GPU's primary context current, as the application's runtime would. */
CUcontext application_enter(int gpu);
void application_leave(int gpu);

#endif
