/* A file of CUDA or PTX, read whole. */
#ifndef GPURT_TOOLS_SOURCE_H
#define GPURT_TOOLS_SOURCE_H

#include <stdbool.h>

#include "base/error.h"

typedef struct source {
    const char *name;
    char *text; /* As it was saved, ending in a NUL. For the caller to free, whatever the status. */
    bool is_ptx;
} source;

/* "-" is standard input. Refuses what an application could not pass as a C string. */
gpurt_status source_read(const char *path, source *out, error_info *error);

#endif
