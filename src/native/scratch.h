/* A private temporary folder. */
#ifndef GPURT_NATIVE_SCRATCH_H
#define GPURT_NATIVE_SCRATCH_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

/* The paths of the only files that it may hold. */
typedef struct scratch {
    char folder[PATH_MAX - 16];
    char source[PATH_MAX], object[PATH_MAX], log[PATH_MAX];
} scratch;

gpurt_status scratch_create(scratch *out, error_info *error);
void scratch_remove(const scratch *scratch);

gpurt_status scratch_write(const char *path, const void *bytes, size_t size, error_info *error);
/* The bytes and a NUL, for the caller to free. A file that is not there is empty. NULL if memory
 * ran out. */
char *scratch_read(const char *path, size_t *size);

/* False, with errno set, unless all were written. */
bool write_all(int file, const void *bytes, size_t size);

#endif
