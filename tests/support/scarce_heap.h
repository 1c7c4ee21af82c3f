/* Makes one allocation fail, in the code that is linked with the `scarce_heap` target. Other
 * libraries of the process, such as the driver and NVRTC, are spared. */
#ifndef GPURT_TESTS_SCARCE_HEAP_H
#define GPURT_TESTS_SCARCE_HEAP_H

#include <stdatomic.h>
#include <stdint.h>

/* Counts down with each request for memory or a thread, on any thread. The one that takes it to 0
 * fails. */
__attribute__((visibility("default"))) extern _Atomic uint64_t heap_countdown;
/* While this is set, so does every request after it. */
__attribute__((visibility("default"))) extern atomic_bool heap_stays_empty;

#endif
