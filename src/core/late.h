/* Failures of commands that were already queued: a fault, an overrun, a lost device. */
#ifndef GPURT_CORE_LATE_H
#define GPURT_CORE_LATE_H

#include "core/queue.h"

device_listener late_listener(gpurt_client *client);

/* ---- With no client lock */

/* The command numbered `sequence` went wrong, and so does all that depends on it. */
void late_fail(gpurt_client *client, uint64_t sequence, const error_info *why, bool ran);
/* A command gave up waiting for the stuck point `behind`. Later work would rely on it to have
 * waited, so its queue counts as stuck too. */
void late_fall_behind(gpurt_client *client, queue *queue, uint64_t sequence, point behind);
/* Puts stuck queues back to use if all their work has ended after all. */
void late_revive(gpurt_client *client);

/* Tells the log and `on_failure` of a new root failure. */
void client_notify(gpurt_client *client, uint64_t failure_id, const char *message);

/* ---- With the client's lock */

/* A new root failure, counted. Never NULL. */
failure *client_new_failure(gpurt_client *client, const char *name, const error_info *why);
/* Sets `error` to say why a device is lost or a queue stuck, and returns that status. */
gpurt_status late_report(const failure *cause, error_info *error);

#endif
