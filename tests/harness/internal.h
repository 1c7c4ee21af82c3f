/* Between the harness's own files. */
#ifndef GPURT_TESTS_HARNESS_INTERNAL_H
#define GPURT_TESTS_HARNESS_INTERNAL_H

#include "harness/harness.h"

/* Fails if the driver is the double when it should be NVIDIA's, or the reverse. */
void backend_verify(void);
/* Calls `round` once; on the double, once for each scheduling seed. */
void backend_repeat(void (*round)(void *user), void *user);
/* With no client left: fails if the double saw a broken rule or still holds a resource. */
void backend_assert_clean(void);

/* Waits until every gate is open, and fails if one never will be. */
void gates_finish(fixture *f);

#endif
