/* Actions, and what they keep from being released. */
#include "driver.h"

static void action_finalize(void *self) {
    action *work = self;
    if (work->kind == CUDA_DOUBLE_NODE_KERNEL) object_release(work->kernel.function);
    list_clear(&work->names);
    free(work->data);
}

action *action_new(cuda_double_node_kind kind, context *owner) {
    action *work = object_new(sizeof *work, owner, action_finalize);
    work->kind = kind;
    return work;
}

action *action_for_event(cuda_double_node_kind kind, event *target) {
    action *work = action_new(kind, target->base.context);
    work->event = target;
    work->timed = kind == CUDA_DOUBLE_NODE_RECORD && !(target->flags & CU_EVENT_DISABLE_TIMING);
    list_add(&work->names, target);
    return work;
}

CUresult event_node_action(cuda_double_node_kind kind, CUevent handle, action **out) {
    event *target;
    TRY(event_find(handle, &target));
    *out = action_for_event(kind, target);
    return CUDA_SUCCESS;
}

const char *action_name(const action *work) {
    static const char *const names[] = {
        [CUDA_DOUBLE_NODE_KERNEL] = "launch",      [CUDA_DOUBLE_NODE_COPY] = "copy",
        [CUDA_DOUBLE_NODE_MEMSET] = "memset",      [CUDA_DOUBLE_NODE_EMPTY] = "empty node",
        [CUDA_DOUBLE_NODE_RECORD] = "record node", [CUDA_DOUBLE_NODE_WAIT] = "wait node",
        [CUDA_DOUBLE_NODE_HOST] = "host function",
    };
    return names[work->kind];
}

void require_unused(const void *item, const char *what) {
    /* After a fault nothing more runs there, and there is no waiting for it. */
    if (context_status(((const object *)item)->context) != CUDA_SUCCESS) return;
    for (operation *op = schedule_newest(); op != NULL; op = op->older) {
        if (!atomic_load(&op->stop) && list_has(&op->action->names, item)) {
            violation("the %s is still used by an unfinished %s", what, action_name(op->action));
            return;
        }
    }
    if (execs_name(item)) violation("the %s is still named by a graph exec", what);
}
