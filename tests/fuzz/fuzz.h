/* What the libFuzzer targets share. */
#ifndef GPURT_TESTS_FUZZ_H
#define GPURT_TESTS_FUZZ_H

#include <stdbool.h>

#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts, which makes libFuzzer save the input. */
_Noreturn void promise_broken(const char *promise);

static inline void require(bool holds, const char *promise) {
    if (!holds) promise_broken(promise);
}

/* Whether `status` is OK. Any other must come with a message in `error`, which this clears. */
bool accepted(gpurt_status status, error_info *error);

/* The input with a NUL after it and no room to spare, so that ASan sees an overrun. */
char *string_from(const uint8_t *data, size_t size);

#endif
