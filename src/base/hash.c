#include "base/hash.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

void digest_add(digest *sum, const void *bytes, size_t size) {
    XXH128_hash_t field = XXH3_128bits(size == 0 ? "" : bytes, size);
    const uint64_t chain[] = {sum->low, sum->high, field.low64, field.high64};
    XXH128_hash_t mixed = XXH3_128bits(chain, sizeof chain);
    *sum = (digest){mixed.low64, mixed.high64};
}

void digest_add_string(digest *sum, const char *string) {
    digest_add(sum, string, string == NULL ? 0 : strlen(string) + 1);
}
