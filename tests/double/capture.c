/* Stream capture, for tests that play a host application, and what it forbids to others. */
#include "driver.h"

/* Open from cuStreamBeginCapture to cuStreamEndCapture. */
struct capture {
    object base;
    graph *graph;
    const stream *origin;
    CUstreamCaptureMode mode;
    uint64_t thread;
    bool ruined;
};

CUresult capture_ruin(capture *taking, CUresult code) {
    taking->ruined = true;
    return code;
}

static bool forbids_unsafe_calls(const capture *taking) {
    CUstreamCaptureMode mode = this_thread.capture_mode;
    if (mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    if (taking->thread == thread_id()) return taking->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return mode == CU_STREAM_CAPTURE_MODE_GLOBAL && taking->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void) {
    CUresult result = CUDA_SUCCESS;
    size_t cursor = 0;
    for (capture *each; (each = object_next(OBJECT_CAPTURE, &cursor)) != NULL;) {
        if (!forbids_unsafe_calls(each)) continue;
        result = capture_ruin(each, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

static stream *capturing_stream(const context *owner, bool only_blocking) {
    size_t cursor = 0;
    for (stream *each; (each = object_next(OBJECT_STREAM, &cursor)) != NULL;) {
        if (each->capture == NULL || each->base.context != owner) continue;
        if (!only_blocking || !(each->flags & CU_STREAM_NON_BLOCKING)) return each;
    }
    return NULL;
}

CUresult capture_check_legacy(const context *owner) {
    const stream *found = capturing_stream(owner, true);
    return found ? capture_ruin(found->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

CUresult capture_check_context(const context *owner) {
    const stream *found = capturing_stream(owner, false);
    if (found == NULL) return CUDA_SUCCESS;
    return capture_ruin(found->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult capture_add(stream *queue, action *work) {
    if (queue->capture->ruined) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    node *added = graph_add(queue->capture->graph, work, &queue->frontier);
    list_clear(&queue->frontier);
    list_add(&queue->frontier, added);
    return CUDA_SUCCESS;
}

CUresult capture_wait(stream *queue, const event *awaited) {
    capture *taking = awaited->capture;
    if (taking == NULL) {
        if (awaited->record == NULL) return CUDA_SUCCESS;
        return capture_ruin(queue->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
    if (taking->base.handle == NULL) {
        return refuse(CUDA_ERROR_INVALID_VALUE, "the event was recorded in a capture that ended");
    }
    if (stream_is_legacy(queue)) return capture_ruin(taking, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (queue->capture != NULL && queue->capture != taking) {
        taking->ruined = true;
        return capture_ruin(queue->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    queue->capture = taking;
    list_merge(&queue->frontier, &awaited->frontier);
    return taking->ruined ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

void capture_close(capture *taking) {
    size_t cursor = 0;
    for (stream *each; (each = object_next(OBJECT_STREAM, &cursor)) != NULL;) {
        if (each->capture != taking) continue;
        each->capture = NULL;
        list_clear(&each->frontier);
    }
    if (taking->graph != NULL) graph_close(taking->graph);
    object_close(taking);
}

static bool is_mode(CUstreamCaptureMode mode) {
    return mode == CU_STREAM_CAPTURE_MODE_GLOBAL || mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL ||
           mode == CU_STREAM_CAPTURE_MODE_RELAXED;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER(cuThreadExchangeStreamCaptureMode);
    if (mode == NULL || !is_mode(*mode)) return CUDA_ERROR_INVALID_VALUE;
    CUstreamCaptureMode previous = this_thread.capture_mode;
    this_thread.capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    ENTER(cuStreamBeginCapture);
    stream *queue;
    TRY(stream_find(hStream, &queue));
    if (!is_mode(mode)) return CUDA_ERROR_INVALID_VALUE;
    if (stream_is_legacy(queue)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (queue->capture != NULL) return CUDA_ERROR_ILLEGAL_STATE;
    capture *taking = object_new(sizeof *taking, queue->base.context, NULL);
    taking->graph = graph_new();
    taking->origin = queue;
    taking->mode = mode;
    taking->thread = thread_id();
    object_open(OBJECT_CAPTURE, taking);
    queue->capture = taking;
    return CUDA_SUCCESS;
}

/* Whether every node leads to where the first stream stands. */
static bool is_joined(const capture *taking) {
    const object_list *nodes = &taking->graph->nodes;
    object_list joined = {0};
    list_merge(&joined, &taking->origin->frontier);
    for (size_t i = 0; i < joined.count; i++)
        list_merge(&joined, &((node *)joined.items[i])->after);
    bool all = joined.count == nodes->count;
    list_clear(&joined);
    return all;
}

static CUresult verdict_on(const capture *taking) {
    if (taking->mode != CU_STREAM_CAPTURE_MODE_RELAXED && taking->thread != thread_id()) {
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    }
    if (taking->ruined) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return is_joined(taking) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    ENTER(cuStreamEndCapture);
    stream *queue;
    TRY(stream_find(hStream, &queue));
    if (phGraph == NULL) return CUDA_ERROR_INVALID_VALUE;
    *phGraph = NULL;
    capture *taking = queue->capture;
    if (taking == NULL) return CUDA_ERROR_ILLEGAL_STATE;
    if (taking->origin != queue) return capture_ruin(taking, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult verdict = verdict_on(taking);
    if (verdict == CUDA_SUCCESS) {
        *phGraph = taking->graph->base.handle;
        taking->graph = NULL;
    }
    capture_close(taking);
    return verdict;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    ENTER(cuStreamIsCapturing);
    stream *queue;
    TRY(stream_find(hStream, &queue));
    if (captureStatus == NULL) return CUDA_ERROR_INVALID_VALUE;
    /* Of all uses of the legacy stream, this alone leaves the capture whole. */
    if (stream_is_legacy(queue) && capturing_stream(queue->base.context, true) != NULL) {
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    *captureStatus = queue->capture == NULL   ? CU_STREAM_CAPTURE_STATUS_NONE
                     : queue->capture->ruined ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                              : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}
