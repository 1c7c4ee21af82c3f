#include "harness/backend.h"

#include <stdlib.h>
#include <string.h>

test_backend backend_under_test(void) {
    const char *name = getenv("GPURT_TEST_BACKEND");
    if (name == NULL || strcmp(name, "host") == 0) return ON_HOST;
    if (strcmp(name, "double") == 0) return ON_DOUBLE;
    if (strcmp(name, "gpu") != 0) fail_msg("GPURT_TEST_BACKEND must be host, double or gpu");
    return ON_GPU;
}

const char *backend_devices(void) {
    return backend_under_test() == ON_HOST ? "host,host" : "cuda";
}

void backend_repeat(void (*round)(void *user), void *user) {
    round(user);
}

void backend_assert_clean(void) {}
