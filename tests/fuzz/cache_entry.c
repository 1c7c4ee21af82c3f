/* A cache file, and the record of a compile inside it. */
#include "jit/cache_entry.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "jit/record.h"

static const digest key = {1, 2};

/* Encoding reads every part to its end, so ASan sees one that leaves the payload. */
static void decode_record(const uint8_t *payload, size_t size) {
    jit_output output = {0}, again = {0};
    if (!record_decode(payload, size, &output)) return;
    require(output.ptx == NULL || output.ptx[output.ptx_size] == '\0', "PTX ends in a NUL");
    size_t encoded_size;
    void *encoded = record_encode(&output, &encoded_size);
    require(encoded_size <= size && record_decode(encoded, encoded_size, &again),
            "what was decoded can be stored again");
    require(again.ptx_size == output.ptx_size && again.cubin_size == output.cubin_size &&
                strcmp(again.log, output.log) == 0,
            "a record keeps its parts");
    free(encoded);
}

static bool is_entry(const uint8_t *file, size_t size) {
    size_t payload_size;
    return cache_entry_decode(file, size, key, &payload_size) != NULL;
}

/* No mutation gets past a checksum, so the input is given a right header. */
static void decode_as_payload(const uint8_t *data, size_t size) {
    cache_entry_header header = cache_entry_header_for(key, data, size);
    size_t file_size = sizeof header + size, payload_size = 0;
    uint8_t *file = malloc(file_size);
    require(file != NULL, "the fuzzer has memory");
    memcpy(mempcpy(file, &header, sizeof header), data, size);

    const uint8_t *payload = cache_entry_decode(file, file_size, key, &payload_size);
    require(payload == file + sizeof header && payload_size == size, "an intact entry is a hit");
    decode_record(payload, payload_size);

    /* The checksum serves as a random number that the input decides. */
    size_t place = header.checksum.low % file_size;
    require(!is_entry(file, place), "an entry that is cut short is a miss");
    file[place] ^= (uint8_t)(1 << header.checksum.high % 8);
    require(!is_entry(file, file_size), "an entry with one wrong bit is a miss");
    free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (is_entry(data, size))
        decode_record(data + sizeof(cache_entry_header), size - sizeof(cache_entry_header));
    decode_as_payload(data, size);
    return 0;
}
