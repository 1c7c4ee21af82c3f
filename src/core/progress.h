/* Waiting for work, and clearing up after the work that is over. */
#ifndef GPURT_CORE_PROGRESS_H
#define GPURT_CORE_PROGRESS_H

#include "base/clock.h"
#include "core/queue.h"

/* ---- With the client's lock */

/* Takes from the journal what is known to be over. Calls no backend. */
void client_retire(gpurt_client *client);

bool client_wait_for_room(gpurt_client *client, size_t access_count);

/* Makes room for one journal entry, and may drop the lock meanwhile. Only a callback, which must
 * not wait, can be left without. */
static inline bool client_make_room(gpurt_client *client, size_t access_count) {
    return LIKELY(journal_has_room(&client->journal, access_count, JOURNAL_RESERVE)) ||
           client_wait_for_room(client, access_count);
}

/* Waits for the work that conflicts with these accesses, dropping the lock meanwhile, and judges
 * their reads as of the time of the call: OK, TAINTED, NOT_READY, or TIMEOUT if that work is stuck.
 * A trace shows taint as reported by `call`, unless that is NULL. */
gpurt_status client_settle(gpurt_client *client, const char *call, const buffer_access *accesses,
                           size_t count, uint64_t deadline, error_info *error);

/* client_settle for handles, which must all be this client's. With no client lock. */
gpurt_status client_settle_handles(gpurt_client *client, const char *call,
                                   const gpurt_handle *handles, size_t count, uint64_t deadline,
                                   error_info *error);

/* The last word on a watch once its waits have ended with `waited`. Ends the watch. Sets `cause`
 * if that word is GPURT_TAINTED. */
gpurt_status watch_conclude(journal_watch *watch, gpurt_status waited, failure_origin *cause,
                            error_info *error);

/* ---- With no client lock */

/* Waits until a point can no longer touch any memory: OK, NOT_READY at the deadline, or TIMEOUT
 * if it is stuck. Work on a lost device is over; the ledger tells of it. */
gpurt_status client_await(gpurt_client *client, point at, uint64_t deadline, error_info *error);
gpurt_status client_await_all(gpurt_client *client, const wait_list *waits, uint64_t deadline,
                              error_info *error);
/* Waits for all the work registered so far. */
void client_drain_quietly(gpurt_client *client);
/* The same, and reports a lost or stuck device. */
gpurt_status client_drain(gpurt_client *client, error_info *error);
/* client_await for the application, which is told if the device is lost. It also collects. */
gpurt_status client_await_on(gpurt_client *client, uint32_t device, point at, uint64_t deadline,
                             error_info *error);

/* Releases what finished work no longer needs. With no lock at all: it may run callbacks. */
void client_collect(gpurt_client *client);
/* The same after a drain, for `destroy`: it leaves nothing. */
void client_collect_all(gpurt_client *client);

/* Whether what work has used may go back to its owner. Not while some work is stuck, which only
 * a `destroy` does not wait for. */
static inline bool client_may_release(const gpurt_client *client) {
    return !client->leaves_stuck_work;
}

#endif
