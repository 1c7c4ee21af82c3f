#include "host/watchdog.h"

/* Returns the next deadline. */
static uint64_t sound_alarms(const host_watchdog *watchdog) {
    uint64_t now = clock_now_ns(), next = DEADLINE_NEVER;
    for (const host_alarm *alarm = watchdog->alarms; alarm != NULL; alarm = alarm->next) {
        if (alarm->deadline <= now)
            atomic_store(alarm->flag, true);
        else
            next = MIN(next, alarm->deadline);
    }
    /* An empty list is usually the gap between two launches. Keeping the time that was asked
     * for spares the next one a wake-up call. */
    return watchdog->wakes_at > now ? MIN(next, watchdog->wakes_at) : next;
}

static void *keep_watch(void *argument) {
    host_watchdog *watchdog = argument;
    pthread_mutex_lock(&watchdog->lock);
    while (!watchdog->closing) {
        watchdog->wakes_at = sound_alarms(watchdog);
        cond_wait_until(&watchdog->changed, &watchdog->lock, watchdog->wakes_at);
    }
    pthread_mutex_unlock(&watchdog->lock);
    return NULL;
}

gpurt_status host_watchdog_start(host_watchdog *watchdog, const host_cores *cores,
                                 error_info *error) {
    if (LIKELY(atomic_load(&watchdog->started))) return GPURT_OK;
    gpurt_status status = GPURT_OK;
    pthread_mutex_lock(&watchdog->lock);
    if (!atomic_load(&watchdog->started))
        status = host_thread_start(cores, "gpurt-budgets", keep_watch, watchdog, &watchdog->thread,
                                   error);
    atomic_store(&watchdog->started, status == GPURT_OK);
    pthread_mutex_unlock(&watchdog->lock);
    return status;
}

void host_watchdog_close(host_watchdog *watchdog) {
    if (!atomic_load(&watchdog->started)) return;
    pthread_mutex_lock(&watchdog->lock);
    watchdog->closing = true;
    pthread_cond_signal(&watchdog->changed);
    pthread_mutex_unlock(&watchdog->lock);
    pthread_join(watchdog->thread, NULL);
}

void host_watchdog_arm(host_watchdog *watchdog, host_alarm *alarm) {
    pthread_mutex_lock(&watchdog->lock);
    alarm->next = watchdog->alarms;
    watchdog->alarms = alarm;
    if (alarm->deadline < watchdog->wakes_at) {
        watchdog->wakes_at = alarm->deadline;
        pthread_cond_signal(&watchdog->changed);
    }
    pthread_mutex_unlock(&watchdog->lock);
}

void host_watchdog_disarm(host_watchdog *watchdog, host_alarm *alarm) {
    pthread_mutex_lock(&watchdog->lock);
    host_alarm **link = &watchdog->alarms;
    while (*link != alarm) link = &(*link)->next;
    *link = alarm->next;
    pthread_mutex_unlock(&watchdog->lock);
}
