/* What public calls share: how they end, and how they read sized structs. */
#ifndef GPURT_BASE_API_H
#define GPURT_BASE_API_H

#include "base/error.h"

/* Ends a public call: a failure becomes the thread's message, and anything else leaves it be. */
static inline gpurt_status call_end(gpurt_status status, error_info *error) {
    if (UNLIKELY(status > GPURT_NOT_READY)) return error_publish(error);
    if (UNLIKELY(error->text != NULL)) error_clear(error);
    return status;
}

COLD gpurt_status call_fail(gpurt_status status, const char *format, ...) PRINTF_LIKE(2, 3);

#define error_null(error, what) error_set(error, GPURT_ERROR_INVALID_ARGUMENT, "%s is NULL", what)
#define call_fail_null(what) call_fail(GPURT_ERROR_INVALID_ARGUMENT, "%s is NULL", what)

/* Copies the caller's struct, which may be older or newer than ours. NULL gives all zeros. */
gpurt_status sized_read(void *ours, size_t size, const void *theirs, const char *type,
                        error_info *error);
/* Fills in the caller's struct, all but its `struct_size`. */
gpurt_status sized_write(void *theirs, const void *ours, size_t size, const char *type,
                         error_info *error);
gpurt_status check_reserved(uint32_t reserved, const char *type, error_info *error);

#endif
