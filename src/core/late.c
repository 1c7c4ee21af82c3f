#include "core/late.h"

#include <string.h>

#include "core/memory.h"
#include "core/progress.h"
#include "core/tracer.h"
#include "taint/message.h"

enum { SUSPECT_LIMIT = 128 };

failure *client_new_failure(gpurt_client *client, const char *name, const error_info *why) {
    client->stats.failed++;
    failure *created = ledger_new_failure(&client->ledger, name, why);
    if (client->tracer != NULL) tracer_note_root(client->tracer, created->root);
    return created;
}

void client_notify(gpurt_client *client, uint64_t failure_id, const char *message) {
    observe_failure(client, failure_id, message);
    /* A callback that is refused a launch each time would otherwise be told for ever. */
    static _Thread_local bool is_notifying;
    if (client->settings.on_failure == NULL || is_notifying) return;
    is_notifying = true;
    callback_depth++;
    client->settings.on_failure(client->settings.user, failure_id, message);
    callback_depth--;
    is_notifying = false;
}

gpurt_status late_report(const failure *cause, error_info *error) {
    const failure_root *root = cause->root;
    if (root->cause == GPURT_ERROR_DEVICE_LOST) {
        return error_set(error, GPURT_ERROR_DEVICE_LOST, "%s", root->reason);
    }
    return error_set(error, GPURT_ERROR_TIMEOUT, "stuck behind `%s`: %s", root->name, root->reason);
}

/* Drops the client's lock, and then tells of a new root failure, which may be NULL. */
static void unlock_and_notify(gpurt_client *client, const failure *created) {
    uint64_t id = 0;
    error_info message = {0};
    if (created != NULL) {
        const failure_root *root = created->root;
        id = root->id;
        error_format(&message, root->cause, "`%s`: %s", root->name, root->reason);
    }
    client_unlock(client);
    if (id != 0) client_notify(client, id, error_text(&message));
    error_clear(&message);
}

void late_fail(gpurt_client *client, uint64_t sequence, const error_info *why, bool ran) {
    client_lock(client);
    journal_entry *entry = journal_at(&client->journal, sequence);
    failure *created = NULL;
    if (journal_holds(&client->journal, sequence) && entry->step.fault == NULL) {
        /* Work that went wrong on bad inputs is no root: it should not have run at all. */
        finding doom = ledger_find_doom(entry->step.accesses, entry->step.count);
        if (doom.carried != NULL) {
            entry->step.fault = finding_pass_on(&doom, entry->step.name, sequence, false);
        } else if (!entry->skipped) {
            entry->step.fault = created = client_new_failure(client, entry->step.name, why);
            created->step = sequence;
        }
        entry->step.ran = ran;
        if (entry->step.fault != NULL || !ran) journal_replay(&client->journal);
    }
    unlock_and_notify(client, created);
}

static void on_failed(void *client, uint64_t sequence, const error_info *why) {
    late_fail(client, sequence, why, true);
}

/* Gives up on a queue's work from `from` on. The journal must be replayed afterwards. */
static void queue_abandon(gpurt_client *client, queue *queue, uint64_t from, failure *cause) {
    journal *journal = &client->journal;
    for (uint64_t sequence = MAX(from, journal->tail); sequence < journal->head; sequence++) {
        journal_entry *entry = journal_at(journal, sequence);
        if (entry->queue == queue->index && entry->step.fault == NULL) {
            entry->step.fault = failure_retain(cause);
        }
    }
    if (atomic_load(&queue->abandoned_from) == NOT_ABANDONED) client_set_unusual(client);
    if (!queue_is_abandoned(queue, from)) atomic_store(&queue->abandoned_from, from);
}

static void queue_set_stuck(gpurt_client *client, queue *queue, uint64_t from, failure *cause) {
    if (queue->backend != NULL && client->devices[queue->device].lost != NULL) return;
    if (queue->stuck_on == NULL) queue->stuck_on = failure_retain(cause);
    uint64_t since = atomic_load(&client->stuck_since);
    atomic_store(&client->stuck_since, since == 0 ? from : MIN(since, from));
    queue_abandon(client, queue, from, cause);
    journal_replay(&client->journal);
}

/* The failure of an overrun that has been reported already, or NULL. */
static failure *find_overrun(const gpurt_client *client, uint64_t culprit) {
    for (uint32_t i = 0; i < client->queue_count; i++) {
        const queue *queue = client->queues[i];
        if (queue->stuck_on != NULL && queue->culprit == culprit) return queue->stuck_on;
    }
    return NULL;
}

static void on_stuck(void *user, device_queue *backend, uint64_t from, uint64_t culprit,
                     const error_info *why) {
    gpurt_client *client = user;
    client_lock(client);
    failure *cause = failure_retain(find_overrun(client, culprit)), *created = NULL;
    if (cause == NULL) {
        bool is_named = journal_holds(&client->journal, culprit);
        const char *name = is_named ? journal_at(&client->journal, culprit)->step.name : "a kernel";
        cause = created = client_new_failure(client, name, why);
        created->step = culprit;
    }
    for (uint32_t i = 0; i < client->queue_count; i++) {
        queue *queue = client->queues[i];
        if (queue->backend != backend) continue;
        if (queue->stuck_on == NULL) queue->culprit = culprit;
        queue_set_stuck(client, queue, from, cause);
    }
    /* If the device was lost meanwhile, nothing has kept it, and nobody need be told. */
    bool is_kept = cause->references > 1;
    failure_release(cause);
    unlock_and_notify(client, is_kept ? created : NULL);
}

void late_fall_behind(gpurt_client *client, queue *queue, uint64_t sequence, point behind) {
    client_lock(client);
    failure *cause = stuck_at(client, behind);
    if (cause != NULL) queue_set_stuck(client, queue, sequence, cause);
    client_unlock(client);
}

static bool stuck_work_has_ended(const gpurt_client *client) {
    for (uint32_t i = 0; i < client->queue_count; i++) {
        const queue *queue = client->queues[i];
        if (queue->stuck_on != NULL && !queue_has_finished(queue, queue->last)) return false;
    }
    return true;
}

void late_revive(gpurt_client *client) {
    if (atomic_load(&client->stuck_since) == 0) return;
    client_lock(client);
    for (uint32_t i = 0; i < client->queue_count; i++) {
        queue *queue = client->queues[i];
        if (queue->stuck_on == NULL || queue->backend == NULL) continue;
        client_unlock(client);
        error_info ignored = {0};
        queue->ops->wait(queue->backend, atomic_load(&queue->submitted), DEADLINE_NOW, &ignored);
        error_clear(&ignored);
        client_lock(client);
    }
    if (stuck_work_has_ended(client)) {
        for (uint32_t i = 0; i < client->queue_count; i++) {
            queue *queue = client->queues[i];
            if (queue->stuck_on == NULL) continue;
            failure_release(queue->stuck_on);
            queue->stuck_on = NULL;
            atomic_store(&queue->abandoned_from, NOT_ABANDONED);
            client->unusual--;
        }
        atomic_store(&client->stuck_since, 0);
        client_retire(client);
    }
    client_unlock(client);
}

static bool is_in_flight(const gpurt_client *client, uint64_t sequence, uint32_t device) {
    const queue *queue = client->queues[journal_at(&client->journal, sequence)->queue];
    return queue->backend != NULL && queue->device == device &&
           !queue_has_finished(queue, sequence);
}

typedef struct suspects {
    const char *names[SUSPECT_LIMIT];
    size_t counts[SUSPECT_LIMIT], kinds, unlisted;
} suspects;

static void add_suspect(suspects *list, const char *name) {
    size_t i = 0;
    while (i < list->kinds && strcmp(list->names[i], name) != 0) i++;
    if (i == SUSPECT_LIMIT) {
        list->unlisted++;
        return;
    }
    list->kinds = MAX(list->kinds, i + 1);
    list->names[i] = name;
    list->counts[i]++;
}

/* A fault is reported by whichever call comes next, so any launch in flight may be the cause. */
static void describe_suspects(const gpurt_client *client, uint32_t device, text_buffer *text) {
    const journal *journal = &client->journal;
    suspects list = {0};
    for (uint64_t sequence = journal->tail; sequence < journal->head; sequence++) {
        if (!is_in_flight(client, sequence, device)) continue;
        const journal_entry *entry = journal_at(journal, sequence);
        const ledger_step *step = &entry->step;
        if (entry->is_launch) add_suspect(&list, step->name);
        for (size_t i = 0; step->kind == STEP_BATCH && i < step->as.batch.count; i++) {
            if (step->as.batch.steps[i].ran) add_suspect(&list, step->as.batch.steps[i].name);
        }
    }
    text_add(text, list.kinds == 0 ? "\nnone of this client's launches was in flight"
                                   : "\nlaunches in flight, oldest first: ");
    for (size_t i = 0; i < list.kinds; i++) {
        text_printf(text, "%s`%s`", i == 0 ? "" : ", ", list.names[i]);
        if (list.counts[i] > 1) text_printf(text, " (%zu times)", list.counts[i]);
    }
    if (list.unlisted > 0) text_printf(text, ", and %zu more", list.unlisted);
}

static failure *device_lose(gpurt_client *client, uint32_t device, const error_info *why) {
    device_state *state = &client->devices[device];
    text_buffer text = {0};
    text_add(&text, error_text(why));
    describe_suspects(client, device, &text);
    error_info reason = {GPURT_ERROR_DEVICE_LOST, text_finish(&text)};
    state->lost = client_new_failure(client, state->backend->label, &reason);
    error_clear(&reason);

    for (uint32_t i = 0; i < client->queue_count; i++) {
        queue *queue = client->queues[i];
        if (queue->backend == NULL || queue->device != device) continue;
        failure_release(queue->stuck_on);
        queue->stuck_on = NULL;
        queue_abandon(client, queue, atomic_load(queue->finished) + 1, state->lost);
    }
    memory_doom_device(client, device, state->lost);
    journal_replay(&client->journal);
    return state->lost;
}

static void on_lost(void *user, device *backend, const error_info *why) {
    gpurt_client *client = user;
    failure *created = NULL;
    client_lock(client);
    for (uint32_t i = 0; i < client->device_count; i++) {
        if (client->devices[i].backend == backend) created = device_lose(client, i, why);
    }
    unlock_and_notify(client, created);
}

device_listener late_listener(gpurt_client *client) {
    return (device_listener){on_failed, on_stuck, on_lost, client, NULL};
}
