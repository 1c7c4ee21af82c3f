#include "core/call.h"

_Thread_local unsigned callback_depth __attribute__((tls_model("initial-exec")));

const char *gpurt_version(void) {
    return GPURT_VERSION_TEXT;
}
