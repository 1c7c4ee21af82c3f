/* Registration: the atomic step in which a command meets the ledger and takes its place in the
 * order. */
#ifndef GPURT_CORE_ADMIT_H
#define GPURT_CORE_ADMIT_H

#include "core/command.h"

/* What registration leaves to be done once the client's lock is dropped. */
typedef struct ticket {
    queue *queue; /* Given by the caller; NULL for a command that runs nowhere. */
    uint64_t sequence;
    uint64_t new_failure; /* The root failure to tell `on_failure` of, or 0. */
    bool has_strays;      /* It names buffers that are not this client's. */
    bool should_collect;
    wait_list waits; /* Set if it was admitted to a queue. */
} ticket;

static inline void ticket_init(ticket *ticket) {
    ticket->queue = NULL;
    ticket->new_failure = 0;
    ticket->has_strays = ticket->should_collect = false;
}

/* With the client's lock, the queue's submit lock, and room in the journal. On OK the caller must
 * submit the command and publish its number. Otherwise it was skipped or refused, and its
 * outputs are tainted; or it is a STEP_BATCH that cannot go ahead whole, which is NOT_READY and
 * changes nothing. */
gpurt_status command_register(gpurt_client *client, gpurt_stream *stream, command *cmd,
                              ticket *ticket, error_info *error);

/* With the client's lock: finds the accesses of the bindings that name one of its buffers, and
 * returns how many there are. Sets `fault` for those that cannot be used as they are. */
uint32_t command_resolve(gpurt_client *client, command *cmd, buffer_access *out, error_info *fault);

enum { COMMANDS_PER_RETIRE = 64 };

/* Makes an entry the latest work of its queue and of its stream, which may be NULL. */
static inline void entry_enqueue(gpurt_client *client, gpurt_stream *stream, queue *queue,
                                 const command *cmd, journal_entry *entry, uint64_t sequence) {
    if (stream != NULL) stream->last = point_at(queue->index, sequence);
    queue->last = sequence;
    entry->queue = (uint16_t)queue->index;
    entry->step.ran = true;
    entry->is_launch = cmd->type->is_launch;
    client->stats.launches += cmd->type->is_launch;
}

/* Registers the usual command, and returns its sequence number: one with no fault, whose buffers
 * are clean, that has nothing to wait for. For any other it changes nothing and returns 0. Every
 * rule is in command_register; this only sees quickly that none of them has anything to say. */
static ALWAYS_INLINE uint64_t command_register_usual(gpurt_client *client, gpurt_stream *stream,
                                                     queue *queue, command *cmd) {
    journal *journal = &client->journal;
    const uint64_t sequence = journal->head, horizon = client->horizon, reach = cmd->reach;
    const uint32_t index = queue->index, count = cmd->count;
    if (UNLIKELY(client->unusual > 0 || !journal_has_room(journal, count, JOURNAL_RESERVE) ||
                 sequence % COMMANDS_PER_RETIRE == 0 || queue_is_abandoned(queue, sequence) ||
                 !point_is_behind(stream->last, index, horizon))) {
        return 0;
    }
    buffer_access *first = journal_next_accesses(journal), *end = first + count;
    binding *bound = cmd->bindings;
    for (buffer_access *access = first; access < end; access++, bound++) {
        allocation *target = allocation_find(client, bound->handle.id);
        if (UNLIKELY(target == NULL)) return 0;
        /* Matching a span exactly also shows that the handle is in range and not empty. */
        size_t offset = bound->handle.offset;
        buffer_access asked = {&target->buffer, offset, offset + bound->handle.size,
                               bound->use.mode};
        if (UNLIKELY(!allocation_is_plain(target, &target->storage) || (reach & ~target->reach) ||
                     asked.end <= offset ||
                     !history_is_usual(&target->storage.history, &asked, index, horizon))) {
            return 0;
        }
        *access = asked;
        bound->address = target->address + offset;
    }
    for (const buffer_access *access = first; access < end; access++) {
        allocation *target = allocation_of(access);
        target->last_use = sequence;
        history_stamp_usual(&target->storage.history, access->mode, point_at(index, sequence));
    }
    journal_entry *entry = journal_begin(journal, cmd->name);
    entry->step.count = count;
    entry_enqueue(client, stream, queue, cmd, entry, sequence);
    journal_commit(journal, entry);
    return sequence;
}

/* With the client's lock: refuses a faulty command that there is no room to journal. */
void command_doom_outputs(gpurt_client *client, const command *cmd, const error_info *fault);

#endif
