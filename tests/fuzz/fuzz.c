#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void promise_broken(const char *promise) {
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

bool accepted(gpurt_status status, error_info *error) {
    if (status == GPURT_OK) return true;
    require(error->status == status && error->text != NULL && error->text[0] != '\0',
            "a refusal has a message");
    error_clear(error);
    return false;
}

char *string_from(const uint8_t *data, size_t size) {
    char *string = strndup((const char *)data, size);
    require(string != NULL, "the fuzzer has memory");
    return string;
}
