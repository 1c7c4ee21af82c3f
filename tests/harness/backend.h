/* What the harness does differently on each backend. */
#ifndef GPURT_TESTS_HARNESS_BACKEND_H
#define GPURT_TESTS_HARNESS_BACKEND_H

#include "harness/harness.h"

/* Calls `round` once; on the double, once for each scheduling seed. */
void backend_repeat(void (*round)(void *user), void *user);
/* With no client left: fails if the double saw a broken rule or still holds a resource. */
void backend_assert_clean(void);

#endif
