#include "jit/cache_entry.h"

#include <string.h>

enum { FORMAT_VERSION = 1 };

_Static_assert(sizeof(cache_entry_header) == 56, "headers are compared as bytes: no padding");

cache_entry_header cache_entry_header_for(digest key, const void *payload, size_t payload_size) {
    cache_entry_header header = {
        .magic = "gpurt\r\n", .version = FORMAT_VERSION, .key = key, .payload_size = payload_size};
    digest_add(&header.checksum, payload, payload_size);
    return header;
}

const void *cache_entry_decode(const void *file, size_t file_size, digest key,
                               size_t *payload_size) {
    if (file_size < sizeof(cache_entry_header)) return NULL;
    const char *payload = (const char *)file + sizeof(cache_entry_header);
    size_t size = file_size - sizeof(cache_entry_header);
    cache_entry_header expected = cache_entry_header_for(key, payload, size);
    if (memcmp(file, &expected, sizeof expected) != 0) return NULL;
    *payload_size = size;
    return payload;
}
