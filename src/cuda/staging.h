/* Pageable memory, to and from a GPU, through pinned blocks of our own. Handed to the driver
 * directly, it may block the caller behind the whole stream, or be read after the call returns. */
#ifndef GPURT_CUDA_STAGING_H
#define GPURT_CUDA_STAGING_H

#include "cuda/types.h"

#define UPLOAD_BLOCKS 16
#define DOWNLOAD_LANES 4

typedef struct staging_block {
    char *bytes;
    CUevent event; /* Recorded after the last copy that uses the bytes. */
} staging_block;

/* One queue's blocks. Uploads fill the current one, so that small ones share a block and an event.
 * The one after it is the one that was used longest ago. Starts as {0}. */
typedef struct upload_ring {
    staging_block blocks[UPLOAD_BLOCKS];
    size_t count, current;
    size_t room; /* Left at the end of the current block. */
} upload_ring;

/* What one download needs: a stream that holds nothing else, and two blocks so that the GPU
 * fills one while the host empties the other. Starts as {0}. */
typedef struct download_lane {
    bool busy;
    CUstream stream;
    staging_block blocks[2];
} download_lane;

/* Within a visit. Blocks only while all the queue's blocks are in flight. */
gpurt_status cuda_upload(cuda_queue *queue, const upload_work *upload, error_info *error);
gpurt_status cuda_download(void *to, device_pointer from, size_t size, error_info *error);

/* Streams and events are left to the context unless it has been `entered`. */
void upload_ring_close(cuda_gpu *gpu, upload_ring *ring, bool entered);
void download_lanes_close(cuda_gpu *gpu, bool entered);

#endif
