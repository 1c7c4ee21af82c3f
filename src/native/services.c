/* The requests that are served without suspending the thread. */
#include <inttypes.h>
#include <string.h>

#include "native/worker.h"

enum { LONGEST_ASSERTION = 1024 };

/* One slot of the call that made the request. */
static uint8_t *slot(const native_thread *thread, size_t index) {
    return thread->local + thread->now.local_base + thread->operands[0] + index * NATIVE_SLOT_BYTES;
}

static uint64_t read_slot(const native_thread *thread, size_t index) {
    uint64_t value;
    memcpy(&value, slot(thread, index), sizeof value);
    return value;
}

/* int vprintf(const char *format, void *arguments) */
static bool serve_printf(native_worker *worker) {
    const native_thread *thread = worker->thread;
    int32_t result;
    if (!print_formatted(worker, read_slot(thread, 1), read_slot(thread, 2), &result)) return false;
    memcpy(slot(thread, 0), &result, sizeof result);
    return true;
}

/* void __assertfail(const char *condition, const char *file, unsigned line, ...) */
static bool serve_assert(native_worker *worker) {
    text_buffer text = {0};
    text_add(&text, "assertion `");
    bool readable =
        print_read_string(worker, read_slot(worker->thread, 0), LONGEST_ASSERTION, &text);
    text_add(&text, "` failed in ");
    if (readable &&
        print_read_string(worker, read_slot(worker->thread, 1), LONGEST_ASSERTION, &text)) {
        fault(worker, "%s:%u", text.failed ? "assertion failed" : text.data,
              (uint32_t)read_slot(worker->thread, 2));
    }
    text_discard(&text);
    return false;
}

/* cp.async. What is not read is filled with zeros. */
static bool serve_copy(native_worker *worker) {
    const uint64_t *operands = worker->thread->operands;
    uint32_t size = (uint32_t)operands[2], wanted = (uint32_t)MIN(operands[3], size);
    uint8_t *to = memory_access(worker, PTX_SHARED, operands[0], size, NATIVE_WRITES);
    if (to == NULL) return false;
    memset(to, 0, size);
    uint32_t step = wanted == size ? size : 1;
    for (uint32_t done = 0; done < wanted; done += step) {
        const void *from =
            memory_access(worker, PTX_GLOBAL, operands[1] + done, step, NATIVE_READS);
        if (from == NULL) return false;
        memcpy(to + done, from, step);
    }
    return true;
}

bool services_serve(native_block *block, native_request request) {
    native_worker *worker = worker_of(block);
    switch (request) {
    case NATIVE_PRINTF: return serve_printf(worker);
    case NATIVE_ASSERT: return serve_assert(worker);
    case NATIVE_COPY: return serve_copy(worker);
    case NATIVE_ALLOCA: return call_alloca(worker);
    case NATIVE_STACK_RESTORE: return call_restore_stack(worker);
    case NATIVE_BAD_BRANCH:
        return fault(worker, "branch to entry %" PRIu64 ", past the end of its table",
                     worker->thread->operands[0]);
    default: return fault(worker, "the kernel ran a trap");
    }
}
