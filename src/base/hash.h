/* 128-bit content hashes (XXH3), for cache keys and checksums. */
#ifndef GPURT_BASE_HASH_H
#define GPURT_BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as {0}. */
typedef struct digest {
    uint64_t low, high;
} digest;

/* Mixes in one field. Fields stay distinct: "ab", "c" differs from "a", "bc". */
void digest_add(digest *sum, const void *bytes, size_t size);
/* NULL differs from "". */
void digest_add_string(digest *sum, const char *string);

static inline bool digest_equal(digest a, digest b) {
    return a.low == b.low && a.high == b.high;
}

#endif
