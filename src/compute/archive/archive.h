/* A safetensors file in memory: the header's size, the header, and then the tensors' data.
 * All of it is little-endian, like every machine that gpurt runs on. */
#ifndef GPURT_COMPUTE_ARCHIVE_ARCHIVE_H
#define GPURT_COMPUTE_ARCHIVE_ARCHIVE_H

#include "compute/archive/header.h"

enum { PREFIX_BYTES = sizeof(uint64_t) };

/* Where a file's bytes come from. */
typedef struct archive_source {
    size_t size;
    /* Gives the next `size` bytes. They are asked for in three parts, as listed above. */
    gpurt_status (*read)(void *context, void *into, size_t size, error_info *error);
    void *context;
} archive_source;

/* Reads no data until the header has been found sound. */
gpurt_status archive_read(archive_source source, gpurt_archive **out, error_info *error);

#endif
