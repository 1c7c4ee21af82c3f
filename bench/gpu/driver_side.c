#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

#include <cuda.h>

#include "side.h"

/* The driver is opened at run time, so that building needs only its header. */
/* clang-format off */
#define DRIVER_CALLS(X) \
    X(cuInit) X(cuGetErrorName) X(cuDeviceGet) X(cuDeviceGetName) \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxSetCurrent) \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel) \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphDestroy) \
    X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphExecDestroy) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) \
    X(cuMemsetD32Async) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync)
/* clang-format on */

#define DECLARE(call) __typeof__(call) *(call);
static struct { DRIVER_CALLS(DECLARE) } driver;

static void *library;
static CUdevice device;
static CUstream stream;
static CUmodule module;
static CUfunction kernel;
static CUgraphExec graph;
static CUdeviceptr sums, x, y, on_gpu;
static void *on_host;
static size_t buffer_size;
static bool is_pinned;

static void must(CUresult result) {
    if (result == CUDA_SUCCESS) return;
    const char *name = NULL;
    driver.cuGetErrorName(result, &name);
    errx(EXIT_FAILURE, "a bare driver call failed: %s (%d)", name ? name : "unknown", (int)result);
}

static void *find(const char *name) {
    void *function = dlsym(library, name);
    if (function == NULL) errx(EXIT_FAILURE, "the driver has no %s", name);
    return function;
}

/* In two steps, so that cuda.h's macros first add each name's version. */
#define QUOTE(name) #name
#define RESOLVE(call) driver.call = find(QUOTE(call));

static CUdeviceptr buffer_of(uint32_t value) {
    CUdeviceptr buffer;
    must(driver.cuMemAlloc(&buffer, THREADS * sizeof value));
    must(driver.cuMemsetD32Async(buffer, value, THREADS, stream));
    return buffer;
}

static void open_side(void) {
    library = dlopen("libcuda.so.1", RTLD_NOW);
    if (library == NULL) errx(EXIT_NO_GPU, "%s", dlerror());
    DRIVER_CALLS(RESOLVE)

    CUcontext context;
    must(driver.cuInit(0));
    must(driver.cuDeviceGet(&device, 0));
    must(driver.cuDevicePrimaryCtxRetain(&context, device));
    must(driver.cuCtxSetCurrent(context));
    must(driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    must(driver.cuModuleLoadData(&module, accumulate_ptx));
    must(driver.cuModuleGetFunction(&kernel, module, "accumulate"));
    sums = buffer_of(0);
    x = buffer_of(X);
    y = buffer_of(Y);
}

static void wait_for_all(void) {
    must(driver.cuStreamSynchronize(stream));
}

static void close_side(void) {
    wait_for_all();
    if (graph != NULL) must(driver.cuGraphExecDestroy(graph));
    must(driver.cuMemFree(sums));
    must(driver.cuMemFree(x));
    must(driver.cuMemFree(y));
    must(driver.cuModuleUnload(module));
    must(driver.cuStreamDestroy(stream));
    must(driver.cuCtxSetCurrent(NULL));
    must(driver.cuDevicePrimaryCtxRelease(device));
}

static void launch(void) {
    void *args[] = {&sums, &x, &y, &(uint32_t){A}};
    must(driver.cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, 0, stream, args, NULL));
}

static void record(unsigned launches) {
    CUgraph recording;
    if (graph != NULL) must(driver.cuGraphExecDestroy(graph));
    must(driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (unsigned i = 0; i < launches; i++) launch();
    must(driver.cuStreamEndCapture(stream, &recording));
    must(driver.cuGraphInstantiateWithFlags(&graph, recording, 0));
    must(driver.cuGraphDestroy(recording));
}

static void replay(void) {
    must(driver.cuGraphLaunch(graph, stream));
}

static void take_sums(uint32_t out[THREADS]) {
    must(driver.cuMemcpyDtoHAsync(out, sums, THREADS * sizeof *out, stream));
    must(driver.cuMemsetD32Async(sums, 0, THREADS, stream));
    wait_for_all();
}

static void create_buffers(size_t size, bool pinned) {
    buffer_size = size;
    is_pinned = pinned;
    must(driver.cuMemAlloc(&on_gpu, size));
    if (pinned)
        must(driver.cuMemHostAlloc(&on_host, size, 0));
    else
        on_host = malloc(size);
    if (on_host == NULL) err(EXIT_FAILURE, "allocating %zu bytes", size);
}

static void destroy_buffers(void) {
    if (is_pinned)
        must(driver.cuMemFreeHost(on_host));
    else
        free(on_host);
    must(driver.cuMemFree(on_gpu));
}

static void reallocate(void) {
    must(driver.cuMemFree(on_gpu));
    must(driver.cuMemAlloc(&on_gpu, buffer_size));
}

static void *map(void) {
    return on_host;
}

static void unmap(void) {}

static void upload(void) {
    must(driver.cuMemcpyHtoDAsync(on_gpu, on_host, buffer_size, stream));
    wait_for_all();
}

static void download(void) {
    must(driver.cuMemcpyDtoHAsync(on_host, on_gpu, buffer_size, stream));
    wait_for_all();
}

const side driver_side = {
    .name = "the bare driver",
    .open = open_side,
    .close = close_side,
    .wait = wait_for_all,
    .launch = launch,
    .record = record,
    .replay = replay,
    .take_sums = take_sums,
    .create_buffers = create_buffers,
    .destroy_buffers = destroy_buffers,
    .reallocate = reallocate,
    .map = map,
    .unmap = unmap,
    .upload = upload,
    .download = download,
};

const char *driver_device_name(void) {
    static char name[256];
    must(driver.cuDeviceGetName(name, sizeof name, device));
    return name;
}

bool driver_is_the_double(void) {
    return dlsym(library, "cuda_double_calls") != NULL;
}
