#include "base/lock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* A lock is usually held for less time than it takes to fall asleep. */
enum { SPINS = 200 };

/* False at the deadline. It may also return early, for no reason. */
static bool sleep_while(atomic_uint *word, unsigned value, uint64_t deadline) {
    struct timespec until = deadline_as_timespec(deadline);
    return syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value,
                   deadline == DEADLINE_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY) == 0 ||
           errno != ETIMEDOUT;
}

void lock_take_slowly(quick_lock *lock) {
    for (int i = 0; i < SPINS; i++) {
        if (atomic_load_explicit(&lock->state, memory_order_relaxed) == LOCK_FREE && lock_try(lock))
            return;
    }
    while (atomic_exchange_explicit(&lock->state, LOCK_AWAITED, memory_order_acquire) !=
           LOCK_FREE) {
        sleep_while(&lock->state, LOCK_AWAITED, DEADLINE_NEVER);
    }
}

bool lock_try_for_ms(quick_lock *lock, uint32_t ms) {
    uint64_t deadline = deadline_after_ms(ms);
    while (!lock_try(lock)) {
        if (clock_now_ns() >= deadline) return false;
        sched_yield();
    }
    return true;
}

void lock_wake_one(quick_lock *lock) {
    syscall(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}

void rise_wake_all(rise_signal *signal) {
    atomic_fetch_add(&signal->wakings, 1);
    syscall(SYS_futex, &signal->wakings, FUTEX_WAKE_PRIVATE, INT_MAX);
}

bool rise_await(rise_signal *signal, const _Atomic uint64_t *counter, uint64_t value,
                uint64_t deadline) {
    if (atomic_load(counter) >= value) return true;
    atomic_fetch_add(&signal->waiters, 1);
    for (bool has_time = deadline != DEADLINE_NOW; has_time;) {
        unsigned wakings = atomic_load(&signal->wakings);
        if (atomic_load(counter) >= value) break;
        has_time = sleep_while(&signal->wakings, wakings, deadline);
    }
    atomic_fetch_sub(&signal->waiters, 1);
    return atomic_load(counter) >= value;
}
