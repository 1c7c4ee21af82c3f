#include "native/worker.h"

enum { CALLERS_SHOWN = 4 };

static const ptx_function *source_of(const native_worker *worker, const native_function *function) {
    return &worker->launch->kernel->module->ptx->functions[function->index];
}

static void add_instruction(const ptx_instruction *instruction, text_buffer *out) {
    ptx_location own = instruction->caller, inner = instruction->location;
    if (own.file == NULL) {
        text_printf(out, "PTX line %u", instruction->ptx_line);
    } else {
        text_printf(out, "%s:%u", own.file, own.line);
    }
    if (inner.file != NULL && (inner.file != own.file || inner.line != own.line)) {
        text_printf(out, ", inlined from %s:%u", inner.file, inner.line);
    }
    text_printf(out, " (%s)", instruction->mnemonic);
}

void fault_add_place(const native_worker *worker, const native_thread *thread, text_buffer *out) {
    add_instruction(&source_of(worker, thread->now.function)->body[thread->instruction], out);
}

static void add_callers(const native_worker *worker, const native_thread *thread,
                        text_buffer *out) {
    const native_activation *call = &thread->now;
    for (uint32_t i = 0; i < MIN(thread->depth, CALLERS_SHOWN); i++) {
        call = (const native_activation *)call->registers - 1;
        text_add(out, "\n  called from ");
        add_instruction(&source_of(worker, call->function)->body[call->call_instruction], out);
    }
    if (thread->depth > CALLERS_SHOWN) {
        text_printf(out, "\n  and %u more calls", thread->depth - CALLERS_SHOWN);
    }
}

bool fault(native_worker *worker, const char *format, ...) {
    const native_thread *thread = worker->thread;
    native_dim3 block = worker->block.position;
    text_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    text_add(&text, "\n  at ");
    fault_add_place(worker, thread, &text);
    add_callers(worker, thread, &text);
    text_printf(&text, "\n  in block (%u, %u, %u), thread (%u, %u, %u)", block.x, block.y, block.z,
                thread->position.x, thread->position.y, thread->position.z);
    worker->status =
        error_set(worker->error, GPURT_ERROR_FAULT, "%s",
                  text.failed ? "a fault, with no memory left to describe it" : text.data);
    text_discard(&text);
    return false;
}

bool fault_stopped(native_worker *worker) {
    native_dim3 block = worker->block.position;
    worker->status = error_set(worker->error, GPURT_ERROR_TIMEOUT, "stopped in block (%u, %u, %u)",
                               block.x, block.y, block.z);
    return false;
}

bool fault_no_memory(native_worker *worker) {
    worker->status = error_no_memory(worker->error);
    return false;
}
