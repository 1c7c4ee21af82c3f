/* The disk cache: checksummed entries under 128-bit keys, shared safely between threads and
 * processes. It is disposable, so using it never fails: whatever goes wrong is a miss. */
#ifndef GPURT_JIT_CACHE_H
#define GPURT_JIT_CACHE_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/hash.h"

typedef struct disk_cache disk_cache;

/* `folder` NULL means $GPURT_CACHE_DIR, else the user's cache folder. Returns NULL for "", and
 * for a folder that cannot be used or trusted. Every function accepts a NULL cache. */
disk_cache *disk_cache_open(const char *folder);
void disk_cache_close(disk_cache *cache);

/* Returns the verified bytes, for the caller to free, or NULL. */
void *disk_cache_get(disk_cache *cache, digest key, size_t *size);
void disk_cache_put(disk_cache *cache, digest key, const void *bytes, size_t size);

typedef struct cache_survey {
    char folder[PATH_MAX];   /* "" if the cache is off. It need not exist yet. */
    uint64_t entries, bytes; /* An entry takes whole blocks, as the limit counts them. */
    uint64_t max_bytes;
    const char *refused_limit; /* A $GPURT_CACHE_MAX_MB that is not a number, or NULL. */
    bool is_writable;
} cache_survey;

/* These look at the folder that disk_cache_open(NULL) would use, and create nothing. One that it
 * would not use is GPURT_ERROR_UNAVAILABLE, with the reason. */
gpurt_status disk_cache_survey(cache_survey *out, error_info *error);
/* Removes the entries, and no other file. `removed` counts them, whatever the status. */
gpurt_status disk_cache_clear(cache_survey *removed, error_info *error);

#endif
