#include "core/progress.h"

#include "core/allocation.h"
#include "core/late.h"
#include "core/tracer.h"
#include "taint/message.h"

void client_retire(gpurt_client *client) {
    journal *journal = &client->journal;
    while (journal->tail < journal->head) {
        /* Another core writes `finished`, so read it once for a whole run of one queue. */
        uint32_t index = journal_at(journal, journal->tail)->queue;
        const queue *queue = client->queues[index];
        uint64_t last = queue_is_abandoned(queue, journal->tail) ? UINT64_MAX : *queue->finished;
        if (last < journal->tail) break;
        last = MIN(last, journal->head - 1);
        if (UNLIKELY(client->tracer != NULL)) {
            tracer_retire_run(client->tracer, index, last);
        } else {
            journal_retire_run(journal, index, last);
        }
    }
    uint64_t stuck_since = atomic_load_explicit(&client->stuck_since, memory_order_relaxed);
    client->horizon = stuck_since == 0 ? journal->tail : MIN(journal->tail, stuck_since);
    for (deferred *item; (item = deferred_pop(&client->freed, journal->tail)) != NULL;) {
        item->run(client, item);
    }
}

/* The last command of each queue among those before `end`. With the client's lock. */
static void list_work_before(gpurt_client *client, uint64_t end, wait_list *waits) {
    const journal *journal = &client->journal;
    wait_list_init(waits, QUEUE_NONE, client->horizon);
    for (uint64_t sequence = journal->tail; sequence < end; sequence++) {
        const queue *queue = client->queues[journal_at(journal, sequence)->queue];
        if (!queue_is_abandoned(queue, sequence)) {
            wait_list_add(waits, point_at(queue->index, sequence));
        }
    }
}

/* Waits until the journal holds nothing before `end`. With no client lock. */
static gpurt_status await_journal(gpurt_client *client, uint64_t end, uint64_t deadline) {
    for (;;) {
        wait_list waits;
        client_lock(client);
        client_retire(client);
        bool done = client->journal.tail >= end;
        list_work_before(client, end, &waits);
        client_unlock(client);

        error_info ignored = {0};
        gpurt_status status = client_await_all(client, &waits, deadline, &ignored);
        error_clear(&ignored);
        point_set_destroy(&waits.points);
        if (done) return GPURT_OK;
        if (status == GPURT_NOT_READY) return status;
    }
}

bool client_wait_for_room(gpurt_client *client, size_t access_count) {
    /* Enough that a producer who is ahead of the device waits now and then, not every time. */
    enum { ENTRIES_PER_WAIT = 256 };
    const journal *journal = &client->journal;
    client_retire(client);
    if (callback_depth > 0) return journal_has_room(journal, access_count, 0);
    while (!journal_has_room(journal, access_count, JOURNAL_RESERVE)) {
        uint64_t oldest = journal->tail, some = MIN(oldest + ENTRIES_PER_WAIT, journal->head);
        client_unlock(client);
        if (await_journal(client, some, deadline_after_ms(1)) != GPURT_OK) {
            await_journal(client, oldest + 1, DEADLINE_NEVER);
        }
        client_lock(client);
    }
    return true;
}

static gpurt_status report_if_stuck(gpurt_client *client, point at, error_info *error) {
    late_revive(client);
    client_lock(client);
    const failure *stuck_on = stuck_at(client, at);
    gpurt_status status = stuck_on == NULL ? GPURT_OK : late_report(stuck_on, error);
    client_unlock(client);
    return status;
}

gpurt_status client_await(gpurt_client *client, point at, uint64_t deadline, error_info *error) {
    const queue *queue = queue_of(client, at);
    uint64_t sequence = point_sequence(at);
    if (!queue_await_submitted(client, queue, sequence, deadline)) return GPURT_NOT_READY;
    if (queue_is_abandoned(queue, sequence) && report_if_stuck(client, at, error) != GPURT_OK) {
        return GPURT_ERROR_TIMEOUT;
    }
    if (queue_has_finished(queue, sequence)) return GPURT_OK;

    gpurt_status status = queue->ops->wait(queue->backend, sequence, deadline, error);
    if (status != GPURT_ERROR_DEVICE_LOST) return status;
    /* Whoever waits for a point relies on it for all that it waited for, and this one may have
     * died before that was over. */
    error_clear(error);
    return await_journal(client, sequence, deadline);
}

gpurt_status client_await_all(gpurt_client *client, const wait_list *waits, uint64_t deadline,
                              error_info *error) {
    gpurt_status worst = GPURT_OK;
    for (size_t i = 0; i < waits->points.count; i++) {
        gpurt_status status = client_await(client, waits->points.items[i], deadline, error);
        worst = MAX(worst, status);
    }
    return worst;
}

static gpurt_status client_check_not_lost(gpurt_client *client, uint32_t device,
                                          error_info *error) {
    client_lock(client);
    const failure *lost = client->devices[device].lost;
    gpurt_status status = lost == NULL ? GPURT_OK : late_report(lost, error);
    client_unlock(client);
    return status;
}

gpurt_status client_await_on(gpurt_client *client, uint32_t device, point at, uint64_t deadline,
                             error_info *error) {
    gpurt_status status = client_await(client, at, deadline, error);
    client_collect(client);
    gpurt_status device_status = client_check_not_lost(client, device, error);
    return device_status != GPURT_OK ? device_status : status;
}

void client_drain_quietly(gpurt_client *client) {
    client_lock(client);
    uint64_t end = client->journal.head;
    client_unlock(client);
    await_journal(client, end, DEADLINE_NEVER);
    late_revive(client);
}

gpurt_status client_drain(gpurt_client *client, error_info *error) {
    client_drain_quietly(client);
    gpurt_status status = GPURT_OK;
    for (uint32_t i = 0; i < client->device_count && status == GPURT_OK; i++) {
        status = client_check_not_lost(client, i, error);
    }
    client_lock(client);
    for (uint32_t i = 0; i < client->queue_count && status == GPURT_OK; i++) {
        const failure *stuck_on = client->queues[i]->stuck_on;
        if (stuck_on != NULL) status = late_report(stuck_on, error);
    }
    client_unlock(client);
    return status;
}

gpurt_status watch_conclude(journal_watch *watch, gpurt_status waited, failure_origin *cause,
                            error_info *error) {
    finding found = ledger_find_doom(watch->accesses, watch->count);
    if (found.carried == NULL) found = watch->verdict;
    if (found.carried == NULL) found = ledger_find_unwritten(watch->accesses, watch->count);
    bool is_tainted = found.carried != NULL && waited != GPURT_NOT_READY;
    gpurt_status status = is_tainted ? finding_report(&found, error) : waited;
    if (is_tainted) *cause = failure_origin_of(found.carried);
    journal_watch_end(watch);
    return status;
}

gpurt_status client_settle(gpurt_client *client, const char *call, const buffer_access *accesses,
                           size_t count, uint64_t deadline, error_info *error) {
    wait_list waits;
    wait_list_init(&waits, QUEUE_NONE, client->horizon);
    for (const buffer_access *access = accesses; access < accesses + count; access++) {
        allocation_of(access)->holds++;
        if (access->mode != 0) history_conflicts(history_of(access), access, &waits);
    }
    journal_watch watch;
    journal_watch_begin(&client->journal, &watch, accesses, count);
    client_unlock(client);

    gpurt_status status = waits.incomplete ? error_no_memory(error)
                                           : client_await_all(client, &waits, deadline, error);
    point_set_destroy(&waits.points);

    client_lock(client);
    failure_origin cause = {0};
    status = watch_conclude(&watch, status, &cause, error);
    if (status == GPURT_TAINTED && call != NULL && client->tracer != NULL)
        tracer_note_report(client->tracer, call, cause, error);
    for (size_t i = 0; i < count; i++) allocation_drop(client, allocation_of(&accesses[i]));
    return status;
}

gpurt_status client_settle_handles(gpurt_client *client, const char *call,
                                   const gpurt_handle *handles, size_t count, uint64_t deadline,
                                   error_info *error) {
    buffer_access few[8];
    buffer_access *accesses = count <= COUNT_OF(few) ? few : calloc(count, sizeof *accesses);
    if (accesses == NULL) return error_no_memory(error);
    client_lock(client);
    size_t resolved = 0;
    for (; resolved < count; resolved++) {
        allocation *target = handle_resolve(client, handles[resolved], error);
        if (target == NULL) break;
        accesses[resolved] = access_to(target, handles[resolved], ACCESS_READ);
    }
    gpurt_status status = resolved < count
                              ? GPURT_ERROR_INVALID_HANDLE
                              : client_settle(client, call, accesses, count, deadline, error);
    client_unlock(client);
    if (accesses != few) free(accesses);
    return status;
}

static void run_disposals(gpurt_client *client, bool all) {
    for (;;) {
        client_lock(client);
        client_retire(client);
        deferred *item = deferred_pop(&client->disposals, all ? UINT64_MAX : client->horizon);
        client_unlock(client);
        if (item == NULL) return;
        item->run(client, item);
    }
}

void client_collect(gpurt_client *client) {
    /* A callback may be running on a backend's thread, or under a submit lock. */
    if (callback_depth == 0) run_disposals(client, false);
}

void client_collect_all(gpurt_client *client) {
    client->leaves_stuck_work = atomic_load(&client->stuck_since) != 0;
    run_disposals(client, true);
}
