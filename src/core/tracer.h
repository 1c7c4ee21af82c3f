/* A client's side of GPURT_TRACE. A command is described when it is registered, and drawn when it
 * leaves the journal: only then are its times and its outcome final. */
#ifndef GPURT_CORE_TRACER_H
#define GPURT_CORE_TRACER_H

#include "core/admit.h"
#include "core/observe.h"

/* ---- With no client lock */

/* Sets the client's `tracer`, and has its backends time their work. They must have no queue yet. */
gpurt_status tracer_create(gpurt_client *client, const char *pattern, error_info *error);
/* Once nothing else is left of the client. Accepts NULL. */
void tracer_destroy(tracer *self);

/* ---- With the client's lock. */

/* Its registration has ended with `status`. */
void tracer_note_command(tracer *self, const command *cmd, const ticket *ticket,
                         gpurt_status status, const error_info *error);
/* The calling thread has done a command's work since `began`, or has given up on it. `follows` is
 * the last point that its stream had when it was registered. */
void tracer_note_lane(tracer *self, const ticket *ticket, point follows, uint64_t began,
                      const error_info *outcome);
/* In place of journal_retire_run. */
void tracer_retire_run(tracer *self, uint32_t queue, uint64_t last);

/* A call that is no command, such as a map, has reported tainted bytes. */
void tracer_note_report(tracer *self, const char *call, failure_origin cause,
                        const error_info *error);
void tracer_note_root(tracer *self, const failure_root *root);
void tracer_note_stretch(tracer *self, const stretch *done, const char *cache,
                         const error_info *outcome);
COLD void tracer_note_memory(tracer *self, uint32_t device, memory_kind kind);

#endif
