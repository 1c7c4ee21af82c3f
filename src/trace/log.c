#include "trace/log.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "trace/output.h"

static void log_message(const char *subject, const char *message) {
    size_t size = strlen(message);
    bool ends_its_line = size > 0 && message[size - 1] == '\n';
    const char *parts[] = {"gpurt: ", subject, message, ends_its_line ? "" : "\n"};
    output_write(STDERR_FILENO, OUTPUT_NO_OFFSET, parts, COUNT_OF(parts));
}

void log_failure(uint64_t id, const char *message) {
    char subject[48];
    snprintf(subject, sizeof subject, "failure #%" PRIu64 ": ", id);
    log_message(subject, message);
}

void log_trace_stopped(int problem) {
    log_message("the trace stops here, as its file cannot be written: ", strerror(problem));
}
