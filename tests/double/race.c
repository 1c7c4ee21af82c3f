/* Finds copies and memsets that conflict and are not ordered, whichever happens to run first.
 * Kernels take no part: which bytes they use is not known before they run. */
#include "driver.h"

static bool touches(const span *area, CUdeviceptr start, CUdeviceptr end) {
    /* The first row that ends after `start`. */
    CUdeviceptr first_end = area->address + area->width;
    size_t row = start < first_end ? 0 : (start - first_end) / area->pitch + 1;
    return row < area->height && area->address + row * area->pitch < end;
}

static bool overlap(const span *a, const span *b) {
    if (a->width == 0 || b->width == 0 || a->memory != b->memory) return false;
    if (!touches(b, a->address, a->address + (a->height - 1) * a->pitch + a->width)) return false;
    for (size_t row = 0; row < a->height; row++) {
        CUdeviceptr start = a->address + row * a->pitch;
        if (touches(b, start, start + a->width)) return true;
    }
    return false;
}

static bool conflict(const action *a, const action *b) {
    return overlap(&a->to, &b->to) || overlap(&a->to, &b->from) || overlap(&a->from, &b->to);
}

static void visit_predecessors(const operation *op, uint64_t visit) {
    for (size_t i = 0; i < op->after.count; i++) ((operation *)op->after.items[i])->visit = visit;
}

static bool any_device_faulted(void) {
    for (int i = 0; i < driver.gpu_count; i++) {
        if (driver.gpus[i].fault != CUDA_SUCCESS) return true;
    }
    return false;
}

/* An operation is newer than all that it follows, so one pass from the newest finds them all. */
void race_check(operation *op) {
    /* A fault drops work from the middle of chains that were sound. */
    if (op->action->to.width == 0 || any_device_faulted()) return;
    visit_predecessors(op, op->serial);
    for (operation *other = schedule_newest(); other != NULL; other = other->older) {
        if (other->visit == op->serial) {
            visit_predecessors(other, op->serial);
        } else if (conflict(op->action, other->action)) {
            violation("this %s races with an unfinished %s of the same bytes",
                      action_name(op->action), action_name(other->action));
            return;
        }
    }
}
