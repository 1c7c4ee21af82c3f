/* A thread has two stacks. Its local memory is one, and the kernel may address all of it. The other
 * holds activations and registers, where no stray store can reach them. */
#include <inttypes.h>
#include <string.h>

#include "native/program.h"
#include "native/worker.h"

static bool overflow(native_worker *worker) {
    return fault(worker,
                 "stack overflow at a depth of %u calls: recursion or alloca needs more than a "
                 "thread's %u bytes",
                 worker->thread->depth, worker->launch->kernel->local_room);
}

static const native_function *find_function(const native_code *code, uint64_t address) {
    for (uint32_t i = 1; i < code->function_count; i++) {
        if (NATIVE_FUNCTION_BASE + code->functions[i].index == address) return &code->functions[i];
    }
    return NULL;
}

bool call_enter(native_worker *worker) {
    /* Recursion can take for ever without a loop. */
    if (worker_is_stopped(worker)) return fault_stopped(worker);
    const native_kernel *kernel = worker->launch->kernel;
    native_thread *thread = worker->thread;
    const native_function *callee = find_function(kernel->code, thread->operands[2]);
    if (callee == NULL) {
        return fault(worker, "call through 0x%" PRIx64 ", which is not a device function",
                     thread->operands[2]);
    }
    if (callee->slot_bytes != thread->operands[1]) {
        return fault(worker, "call of `%s` with other arguments or results than it takes",
                     kernel->module->ptx->functions[callee->index].name);
    }
    uint8_t *registers = (uint8_t *)thread->now.registers + frame_bytes(thread->now.function);
    const uint8_t *frames = worker->frames + thread->index * worker->frame_stride;
    uint64_t base = align_up(thread->now.local_end, callee->local_align);
    if (base + callee->local_bytes > kernel->local_room ||
        (size_t)(registers - frames) + frame_bytes(callee) > kernel->frame_room) {
        return overflow(worker);
    }
    thread->now.call_instruction = thread->instruction;
    thread->now.callee_slots = thread->now.local_base + (uint32_t)thread->operands[0];
    memcpy(thread->local + base, thread->local + thread->now.callee_slots, callee->slot_bytes);
    ((native_activation *)registers)[-1] = thread->now;
    thread->now = (native_activation){.function = callee,
                                      .registers = registers,
                                      .local_base = (uint32_t)base,
                                      .local_end = (uint32_t)base + callee->local_bytes};
    thread->depth++;
    return true;
}

void call_leave(native_thread *thread) {
    native_activation caller = ((native_activation *)thread->now.registers)[-1];
    memcpy(thread->local + caller.callee_slots, thread->local + thread->now.local_base,
           thread->now.function->slot_bytes);
    thread->now = caller;
    thread->depth--;
}

bool call_alloca(native_worker *worker) {
    native_thread *thread = worker->thread;
    uint64_t size = thread->operands[0], room = worker->launch->kernel->local_room;
    uint64_t base = align_up(thread->now.local_end, MAX(thread->operands[1], NATIVE_SLOT_BYTES));
    if (size > room || base + size > room) return overflow(worker);
    thread->results[0] = base;
    thread->now.local_end = (uint32_t)(base + size);
    return true;
}

bool call_restore_stack(native_worker *worker) {
    native_activation *now = &worker->thread->now;
    uint64_t end = worker->thread->operands[0];
    if (end < now->local_base + now->function->local_bytes || end > now->local_end) {
        return fault(worker, "stackrestore to %" PRIu64 ", which no stacksave of this call gave",
                     end);
    }
    now->local_end = (uint32_t)end;
    return true;
}
