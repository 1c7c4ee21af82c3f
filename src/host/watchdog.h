/* One thread that stops kernels when their budgets run out. */
#ifndef GPURT_HOST_WATCHDOG_H
#define GPURT_HOST_WATCHDOG_H

#include <stdatomic.h>

#include "host/threads.h"

typedef struct host_alarm {
    uint64_t deadline;
    atomic_bool *flag; /* Set at the deadline. */
    struct host_alarm *next;
} host_alarm;

typedef struct host_watchdog {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    host_alarm *alarms;
    uint64_t wakes_at;
    bool closing;
    atomic_bool started;
    pthread_t thread;
} host_watchdog;

#define HOST_WATCHDOG_INIT \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER }

/* Starts the thread, unless that is done. It must succeed before an alarm is armed. */
gpurt_status host_watchdog_start(host_watchdog *watchdog, const host_cores *cores,
                                 error_info *error);
void host_watchdog_close(host_watchdog *watchdog);

void host_watchdog_arm(host_watchdog *watchdog, host_alarm *alarm);
/* Whether it went off or not. Its flag is left alone from then on. */
void host_watchdog_disarm(host_watchdog *watchdog, host_alarm *alarm);

#endif
