/* A record is the sizes of its parts, then the parts, each followed by a NUL. */
#include "jit/record.h"

#include <stdlib.h>
#include <string.h>

/* The CUBIN comes first, where it is aligned as an ELF image must be. */
enum { CUBIN, PTX, SYMBOL, LOG, PART_COUNT };

void *record_encode(const jit_output *output, size_t *size) {
    const char *symbol = output->instance_symbol;
    const void *parts[PART_COUNT] = {output->cubin, output->ptx, symbol, output->log};
    const uint64_t sizes[PART_COUNT] = {output->cubin_size, output->ptx_size,
                                        symbol == NULL ? 0 : strlen(symbol), strlen(output->log)};
    *size = sizeof sizes;
    for (int i = 0; i < PART_COUNT; i++) *size += sizes[i] + 1;
    char *bytes = calloc(*size, 1);
    if (bytes == NULL) return NULL;

    char *at = mempcpy(bytes, sizes, sizeof sizes);
    for (int i = 0; i < PART_COUNT; i++) {
        if (parts[i] != NULL) memcpy(at, parts[i], sizes[i]);
        at += sizes[i] + 1;
    }
    return bytes;
}

bool record_decode(const void *bytes, size_t size, jit_output *out) {
    uint64_t sizes[PART_COUNT];
    if (size < sizeof sizes) return false;
    memcpy(sizes, bytes, sizeof sizes);

    const char *parts[PART_COUNT];
    const char *at = (const char *)bytes + sizeof sizes, *end = (const char *)bytes + size;
    for (int i = 0; i < PART_COUNT; i++) {
        if (sizes[i] >= (size_t)(end - at) || at[sizes[i]] != '\0') return false;
        parts[i] = sizes[i] > 0 || i == LOG ? at : NULL;
        at += sizes[i] + 1;
    }
    if (at != end) return false;

    out->cubin = parts[CUBIN];
    out->cubin_size = sizes[CUBIN];
    out->ptx = parts[PTX];
    out->ptx_size = sizes[PTX];
    out->instance_symbol = parts[SYMBOL];
    out->log = parts[LOG];
    return true;
}
