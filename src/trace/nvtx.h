/* Ranges and marks in the NVTX domain "gpurt". */
#ifndef GPURT_TRACE_NVTX_H
#define GPURT_TRACE_NVTX_H

#include <stdbool.h>

/* Whether a tool is attached. Never, if the library was built without NVTX. The other functions
 * are for after it has said so. */
bool nvtx_attach(void);

/* Ranges nest within a thread. */
void nvtx_push(const char *name);
void nvtx_pop(void);
void nvtx_mark(const char *message);

#endif
