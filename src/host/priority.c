#include "host/priority.h"

#include "base/macros.h"

#define SLICE_NS UINT64_C(200000)
#define LONGEST_REST_NS (250 * NS_PER_MS)
enum { REST_PER_RUN = 3 };

static void stop_the_clock(host_rank *rank) {
    if (LIKELY(rank->outranked_since == 0)) return;
    rank->owed_ns += clock_now_ns() - rank->outranked_since;
    rank->outranked_since = 0;
}

static void rest(host_rank *rank) {
    host_priorities *all = rank->all;
    uint64_t deadline = clock_now_ns() + MIN(rank->owed_ns * REST_PER_RUN, LONGEST_REST_NS);
    rank->owed_ns = 0;
    pthread_mutex_lock(&all->lock);
    atomic_fetch_add(&all->resting, 1);
    while (host_outranked(all, rank->priority))
        if (!cond_wait_until(&all->fewer_running, &all->lock, deadline)) break;
    atomic_fetch_sub(&all->resting, 1);
    pthread_mutex_unlock(&all->lock);
}

void host_rank_enter(host_rank *rank) {
    if (rank->priority == HOST_LEAST_URGENT) return;
    atomic_fetch_add(&rank->all->running[rank->priority - HOST_MOST_URGENT], 1);
}

void host_rank_leave(host_rank *rank) {
    host_priorities *all = rank->all;
    stop_the_clock(rank);
    if (rank->priority == HOST_LEAST_URGENT) return;
    atomic_fetch_sub(&all->running[rank->priority - HOST_MOST_URGENT], 1);
    if (atomic_load(&all->resting) == 0) return;
    pthread_mutex_lock(&all->lock);
    pthread_cond_broadcast(&all->fewer_running);
    pthread_mutex_unlock(&all->lock);
}

void host_rank_give_way(host_rank *rank) {
    stop_the_clock(rank);
    if (LIKELY(!host_outranked(rank->all, rank->priority))) return;
    if (rank->owed_ns >= SLICE_NS) rest(rank);
    rank->outranked_since = clock_now_ns();
}
