/* A safetensors file. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "gpurt_compute.h"

static void check_tensor(const gpurt_archive *archive, const gpurt_named_tensor *named) {
    gpurt_tensor found;
    gpurt_type type = named->tensor.type;
    require(gpurt_archive_find(archive, named->name, &found) == GPURT_OK, "a tensor can be found");
    require(memcmp(&found.type, &type, sizeof type) == 0, "a tensor keeps its type");
    require(memcmp(found.data, named->tensor.data, gpurt_type_size(type)) == 0,
            "a tensor keeps its data");
    require((uintptr_t)found.data % gpurt_type_size((gpurt_type){.dtype = type.dtype}) == 0,
            "a tensor is aligned");
}

static void check_contents(const gpurt_archive *archive) {
    size_t count, metadata_count, usable_count = 0;
    const gpurt_named_tensor *tensors = gpurt_archive_tensors(archive, &count);
    const gpurt_metadata *metadata = gpurt_archive_metadata(archive, &metadata_count);
    gpurt_named_tensor *usable = calloc(count + 1, sizeof *usable);
    require(usable != NULL, "there is memory");
    for (size_t i = 0; i < count; i++)
        if (tensors[i].tensor.type.dtype != 0) usable[usable_count++] = tensors[i];

    gpurt_archive *again;
    require(gpurt_archive_encode(usable, usable_count, metadata, metadata_count, &again) ==
                GPURT_OK,
            "what was read can be written");
    for (size_t i = 0; i < usable_count; i++) {
        check_tensor(archive, &usable[i]);
        check_tensor(again, &usable[i]);
    }
    gpurt_archive_destroy(again);
    free(usable);
}

static void check_file(const void *bytes, size_t size) {
    gpurt_archive *archive;
    if (gpurt_archive_decode(bytes, size, &archive) != GPURT_OK) {
        require(archive == NULL && gpurt_error_message()[0] != '\0', "a refusal is explained");
        return;
    }
    check_contents(archive);
    gpurt_archive_destroy(archive);
    require(gpurt_archive_decode(bytes, size - 1, &archive) != GPURT_OK, "a short file is refused");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_file(data, size);

    /* Few mutations would keep the header's size right, so the first line is a header too. */
    const uint8_t *newline = memchr(data, '\n', size);
    if (newline == NULL) return 0;
    uint64_t header_size = (uint64_t)(newline - data) + 1;
    char *file = malloc(sizeof header_size + size);
    require(file != NULL, "there is memory");
    memcpy(mempcpy(file, &header_size, sizeof header_size), data, size);
    check_file(file, sizeof header_size + size);
    free(file);
    return 0;
}
