/* Checked mode: bytes that nothing has written, and bytes that an OUT argument left unwritten.
 *
 * A host kernel runs with a shadow of its buffers, which tells exactly what it stored. The next
 * command's check depends on that, so commands run one at a time, and a launch on the host device
 * waits for its kernel. */
#ifndef GPURT_CORE_CHECKED_H
#define GPURT_CORE_CHECKED_H

#include "core/command.h"

/* command_dispatch, with the checks around it. The command has no fault. */
gpurt_status checked_dispatch(gpurt_client *client, gpurt_stream *stream, command *cmd,
                              error_info *error);

#endif
