/* The cores that a client may use, and how the backend's threads start and idle on them. */
#ifndef GPURT_HOST_THREADS_H
#define GPURT_HOST_THREADS_H

#include <sched.h>

#include "base/clock.h"
#include "base/error.h"

enum { HOST_CACHE_LINE = 64, HOST_MAX_THREADS = 1024 };

/* How long a thread that has run out of work keeps looking for more before it sleeps. */
#define HOST_LINGER_NS UINT64_C(100000)
/* How long a thread spins for another that is about to finish. */
#define HOST_SPIN_NS UINT64_C(20000)

typedef struct host_cores {
    uint32_t threads; /* How many run one grid. */
    cpu_set_t mask;   /* Empty if it is not known. */
} host_cores;

/* From the caller's affinity mask and $GPURT_HOST_THREADS. */
gpurt_status host_cores_find(host_cores *out, error_info *error);

/* The thread takes none of the application's signals, and may use all of `cores` even if the
 * caller is pinned to one. */
gpurt_status host_thread_start(const host_cores *cores, const char *name, void *(*run)(void *),
                               void *argument, pthread_t *out, error_info *error);

/* Passes the few microseconds between two looks for work, and returns the time. Looking more
 * often would take cache lines from the thread that is making the work. */
uint64_t host_thread_linger(void);

/* One turn of a spin. */
static inline void host_thread_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

#endif
