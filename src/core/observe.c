#include "core/observe.h"

#include <stdio.h>

#include "base/clock.h"
#include "core/tracer.h"
#include "trace/log.h"
#include "trace/nvtx.h"

stretch stretch_begin(const gpurt_client *client, const char *category, const char *name) {
    if (client->marks_ranges) {
        char title[256];
        snprintf(title, sizeof title, "%s %s", category, name);
        nvtx_push(title);
    }
    return (stretch){category, name, client->tracer != NULL ? clock_now_ns() : 0};
}

void stretch_end(gpurt_client *client, const stretch *self, const char *cache,
                 const error_info *outcome) {
    if (client->marks_ranges) nvtx_pop();
    if (client->tracer == NULL) return;
    client_lock(client);
    tracer_note_stretch(client->tracer, self, cache, outcome);
    client_unlock(client);
}

void observe_failure(const gpurt_client *client, uint64_t id, const char *message) {
    if (client->logs_failures) log_failure(id, message);
    if (client->marks_ranges) nvtx_mark(message);
}
