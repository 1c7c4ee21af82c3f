#include "cuda/staging.h"

#include <string.h>

#include "cuda/queue.h"
#include "cuda/transfer.h"
#include "cuda/wait.h"

#define BLOCK_BYTES ((size_t)1 << 20)
#define UPLOAD_ALIGNMENT ((size_t)256)

static gpurt_status block_open(cuda_gpu *gpu, staging_block *out, error_info *error) {
    CUevent event = NULL;
    gpurt_status status = GPU_CALL(gpu, error, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    if (status != GPURT_OK) return status;
    uintptr_t address = 0;
    status = cuda_alloc(&gpu->base, MEMORY_PINNED, BLOCK_BYTES, &address, error);
    if (status == GPURT_OK) {
        *out = (staging_block){(char *)address, event};
    } else {
        libcuda.cuEventDestroy(event);
    }
    return status;
}

static void block_close(cuda_gpu *gpu, const staging_block *block, bool entered) {
    if (block->bytes == NULL) return;
    if (entered) libcuda.cuEventDestroy(block->event);
    cuda_release(gpu, RESOURCE_PINNED_MEMORY, (uintptr_t)block->bytes);
}

/* ---- Uploads ------------------------------------------------------------ */

/* The new block becomes the current one. */
static gpurt_status grow_ring(cuda_gpu *gpu, upload_ring *ring, error_info *error) {
    staging_block block;
    gpurt_status status = block_open(gpu, &block, error);
    if (status != GPURT_OK) return status;
    size_t at = MIN(ring->current + 1, ring->count);
    memmove(&ring->blocks[at + 1], &ring->blocks[at], (ring->count - at) * sizeof block);
    ring->blocks[at] = block;
    ring->count++;
    ring->current = at;
    return GPURT_OK;
}

/* Takes the oldest block if it is free, else a new one, else waits for the oldest. */
static gpurt_status turn_ring(cuda_queue *queue, error_info *error) {
    cuda_gpu *gpu = queue->gpu;
    upload_ring *ring = &queue->uploads;
    if (ring->count == 0) return grow_ring(gpu, ring, error);
    gpurt_status status =
        GPU_CALL(gpu, error, cuEventRecord, ring->blocks[ring->current].event, queue->stream);
    if (status != GPURT_OK) return status;

    size_t oldest = (ring->current + 1) % ring->count;
    CUevent event = ring->blocks[oldest].event;
    if (ring->count < UPLOAD_BLOCKS && libcuda.cuEventQuery(event) != CUDA_SUCCESS) {
        status = grow_ring(gpu, ring, error);
        if (status != GPURT_ERROR_OUT_OF_MEMORY) return status;
        error_clear(error);
    }
    status = wait_for_event(gpu, event, queue, error);
    if (status == GPURT_OK) ring->current = oldest;
    return status;
}

gpurt_status cuda_upload(cuda_queue *queue, const upload_work *upload, error_info *error) {
    upload_ring *ring = &queue->uploads;
    work piece = {WORK_COPY, .as.copy = {upload->to, {&queue->gpu->base, MEMORY_PINNED, 0}, 0}};
    copy_work *copy = &piece.as.copy;
    for (size_t done = 0; done < upload->size; done += copy->size) {
        if (ring->room == 0) {
            gpurt_status status = turn_ring(queue, error);
            if (status != GPURT_OK) return status;
            ring->room = BLOCK_BYTES;
        }
        char *staged = ring->blocks[ring->current].bytes + BLOCK_BYTES - ring->room;
        copy->size = MIN(ring->room, upload->size - done);
        copy->to.address = upload->to.address + done;
        copy->from.address = (uintptr_t)staged;
        memcpy(staged, (const char *)upload->from + done, copy->size);
        ring->room = (ring->room - copy->size) / UPLOAD_ALIGNMENT * UPLOAD_ALIGNMENT;

        gpurt_status status = transfer_on_queue(queue, &piece, error);
        if (status != GPURT_OK) return status;
    }
    return GPURT_OK;
}

void upload_ring_close(cuda_gpu *gpu, upload_ring *ring, bool entered) {
    for (size_t i = 0; i < ring->count; i++) block_close(gpu, &ring->blocks[i], entered);
}

/* ---- Downloads ---------------------------------------------------------- */

static download_lane *take_lane(cuda_gpu *gpu) {
    download_lane *lane = gpu->lanes;
    pthread_mutex_lock(&gpu->lock);
    while (lane->busy) {
        if (++lane < gpu->lanes + DOWNLOAD_LANES) continue;
        pthread_cond_wait(&gpu->changed, &gpu->lock);
        lane = gpu->lanes;
    }
    lane->busy = true;
    pthread_mutex_unlock(&gpu->lock);
    return lane;
}

static void return_lane(cuda_gpu *gpu, download_lane *lane) {
    pthread_mutex_lock(&gpu->lock);
    lane->busy = false;
    pthread_cond_broadcast(&gpu->changed);
    pthread_mutex_unlock(&gpu->lock);
}

static size_t chunk_size(size_t size, size_t at) {
    return MIN(BLOCK_BYTES, size - at);
}

static staging_block *block_for(download_lane *lane, size_t at) {
    return &lane->blocks[at / BLOCK_BYTES % COUNT_OF(lane->blocks)];
}

static gpurt_status request_chunk(cuda_gpu *gpu, download_lane *lane, uintptr_t from, size_t size,
                                  size_t at, error_info *error) {
    staging_block *block = block_for(lane, at);
    gpurt_status status = block->bytes != NULL ? GPURT_OK : block_open(gpu, block, error);
    if (status != GPURT_OK) return status;
    status = GPU_CALL(gpu, error, cuMemcpyDtoHAsync, block->bytes, from + at, chunk_size(size, at),
                      lane->stream);
    if (status != GPURT_OK) return status;
    return GPU_CALL(gpu, error, cuEventRecord, block->event, lane->stream);
}

static gpurt_status download_on(cuda_gpu *gpu, download_lane *lane, char *to, uintptr_t from,
                                size_t size, error_info *error) {
    if (lane->stream == NULL) {
        CUstream stream = NULL;
        gpurt_status status =
            GPU_CALL(gpu, error, cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, 0);
        if (status != GPURT_OK) return status;
        lane->stream = stream;
    }
    gpurt_status status = request_chunk(gpu, lane, from, size, 0, error);
    for (size_t at = 0; at < size && status == GPURT_OK; at += BLOCK_BYTES) {
        const staging_block *block = block_for(lane, at);
        size_t next = at + BLOCK_BYTES;
        if (next < size) status = request_chunk(gpu, lane, from, size, next, error);
        if (status == GPURT_OK) status = wait_for_event(gpu, block->event, NULL, error);
        if (status == GPURT_OK) memcpy(to + at, block->bytes, chunk_size(size, at));
    }
    /* The caller may free the source next, so no copy is left in flight. */
    if (status != GPURT_OK && !gpu_is_lost(gpu)) libcuda.cuStreamSynchronize(lane->stream);
    return status;
}

gpurt_status cuda_download(void *to, device_pointer from, size_t size, error_info *error) {
    cuda_gpu *gpu = gpu_of(from.owner);
    if (from.kind == MEMORY_PINNED) {
        if (gpu_is_lost(gpu)) return gpu_lost_error(gpu, error);
        memcpy(to, (const void *)from.address, size);
        return GPURT_OK;
    }
    gpu_visit visit;
    gpurt_status status = gpu_enter(gpu, &visit, error);
    if (status != GPURT_OK) return status;
    download_lane *lane = take_lane(gpu);
    status = download_on(gpu, lane, to, from.address, size, error);
    return_lane(gpu, lane);
    gpu_leave(&visit);
    return status;
}

void download_lanes_close(cuda_gpu *gpu, bool entered) {
    for (download_lane *lane = gpu->lanes; lane < gpu->lanes + DOWNLOAD_LANES; lane++) {
        for (size_t i = 0; i < COUNT_OF(lane->blocks); i++) {
            block_close(gpu, &lane->blocks[i], entered);
        }
        if (entered && lane->stream != NULL) libcuda.cuStreamDestroy(lane->stream);
    }
}
