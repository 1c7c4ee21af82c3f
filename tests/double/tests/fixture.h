/* A small CUDA application, for the double's own tests. */
#ifndef GPURT_TESTS_DOUBLE_FIXTURE_H
#define GPURT_TESTS_DOUBLE_FIXTURE_H

#include <cuda.h>
#include <stdlib.h>

#include "double/double.h"
#include "jit/jit.h"
#include "support/runner.h"

/* The double has the first ABI of this call, which the header no longer declares. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

enum { SEEDS = 32, BLOCK_BYTES = 1024 };

#define OK(call) assert_int_equal(call, CUDA_SUCCESS)
#define FAILS(call, code) assert_int_equal(call, CUDA_ERROR_##code)

/* The call also leaves one violation, which holds `part`. */
#define VIOLATES(call, part) ((void)(call), take_violation(part, __FILE__, __LINE__))
void take_violation(const char *part, const char *file, int line);

/* The primary contexts of two devices. */
extern CUcontext contexts[2];

/* A new process, in which no work starts unasked. `name` is a setting to give it, or NULL. */
void restart_with(const char *name, const char *value);
/* The same, with both contexts retained and the first current. */
void start_with(const char *name, const char *value);
void start(uint64_t seed);

CUstream new_stream(void); /* NON_BLOCKING. */
CUevent new_event(unsigned flags);
/* BLOCK_BYTES, with `value` in each int. */
CUdeviceptr new_block(int value);
int *new_pinned(int value);
/* The first int there now, behind no stream's work. */
int peek(CUdeviceptr address);
void join(CUstream waiter, CUstream awaited);

/* kernels.cu. It stays valid until the next call. */
const jit_output *compiled_for(uint32_t arch);
/* Loads it into the current context. */
CUmodule load_kernels(void);
CUfunction kernel_in(CUmodule module, const char *name);
/* One block, for a kernel that takes one pointer. */
CUresult launch(CUfunction kernel, unsigned threads, unsigned shared_bytes, CUstream stream,
                CUdeviceptr argument);

CUgraph new_graph(void);
CUgraphExec instantiate(CUgraph graph);
/* Each has one int. `after` may be NULL. */
CUgraphNode add_fill(CUgraph graph, CUgraphNode after, CUdeviceptr to, int value);
CUgraphNode add_copy(CUgraph graph, CUgraphNode after, CUdeviceptr to, CUdeviceptr from);
CUDA_MEMSET_NODE_PARAMS fill_of(CUdeviceptr to, int value);
CUDA_MEMCPY3D copy_of(CUdeviceptr to, CUdeviceptr from);
/* One thread. */
CUDA_KERNEL_NODE_PARAMS kernel_node_of(CUfunction kernel, void **arguments);
CUresult add_edge(CUgraph graph, CUgraphNode from, CUgraphNode to);

/* Runs `body` on a new thread, and returns its result. */
CUresult on_another_thread(CUresult (*body)(void *argument), void *argument);

#endif
