/* What GPURT_LOG prints. Each message is one write to standard error, and needs no memory. */
#ifndef GPURT_TRACE_LOG_H
#define GPURT_TRACE_LOG_H

#include <stdint.h>

void log_failure(uint64_t id, const char *message);
/* `problem` is an errno. */
void log_trace_stopped(int problem);

#endif
