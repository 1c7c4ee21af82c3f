/* Lets urgent queues go first without starving the others: while a more urgent queue is running,
 * a queue's own thread rests for three quarters of the time. It cannot rest for good, because the
 * urgent kernel may be waiting for it. */
#ifndef GPURT_HOST_PRIORITY_H
#define GPURT_HOST_PRIORITY_H

#include <stdatomic.h>

#include "base/clock.h"

enum { HOST_MOST_URGENT = -2, HOST_LEAST_URGENT = 0 };

typedef struct host_priorities {
    /* Running queues, from the most urgent. The least urgent outrank nobody and are not counted. */
    atomic_uint running[HOST_LEAST_URGENT - HOST_MOST_URGENT];
    atomic_uint resting;
    pthread_mutex_t lock;
    pthread_cond_t fewer_running;
} host_priorities;

#define HOST_PRIORITIES_INIT \
    { {0}, 0, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER }

/* One queue's place among them, for the thread that is running that queue. */
typedef struct host_rank {
    host_priorities *all;
    int32_t priority;
    uint64_t outranked_since; /* 0 unless it is running while outranked. */
    uint64_t owed_ns;         /* How long it has run while outranked, since it last rested. */
} host_rank;

static inline bool host_outranked(const host_priorities *all, int32_t priority) {
    for (int32_t level = 0; level < priority - HOST_MOST_URGENT; level++)
        if (atomic_load(&all->running[level]) > 0) return true;
    return false;
}

/* Around the time that the queue is running work. */
void host_rank_enter(host_rank *rank);
void host_rank_leave(host_rank *rank);
/* Between pieces of that work. Rests if a rest is due. */
void host_rank_give_way(host_rank *rank);

#endif
