/* What a compile produced, good or bad, as one block of bytes: the payload of a cache entry, and
 * the storage of a jit_output. No I/O here, so it can be fuzzed. */
#ifndef GPURT_JIT_RECORD_H
#define GPURT_JIT_RECORD_H

#include "jit/jit.h"

/* Returns the bytes, for the caller to free, or NULL if memory ran out. An output with no PTX is a
 * compile error, which its log explains. */
void *record_encode(const jit_output *output, size_t *size);

/* Points the code, the symbol and the log of `out` into `bytes`. False if they are malformed. */
bool record_decode(const void *bytes, size_t size, jit_output *out);

#endif
