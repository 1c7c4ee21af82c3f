#include "trace/nvtx.h"

#ifdef GPURT_HAS_NVTX

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/auxv.h>

static nvtxDomainHandle_t domain;

/* NVTX loads the library that the environment names, which a set-user-ID program must not. */
static void create_domain(void) {
    if (getauxval(AT_SECURE) == 0) domain = nvtxDomainCreateA("gpurt");
}

bool nvtx_attach(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_domain);
    return domain != NULL;
}

static nvtxEventAttributes_t saying(const char *text) {
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = text};
}

void nvtx_push(const char *name) {
    nvtxEventAttributes_t range = saying(name);
    nvtxDomainRangePushEx(domain, &range);
}

void nvtx_pop(void) {
    nvtxDomainRangePop(domain);
}

void nvtx_mark(const char *message) {
    nvtxEventAttributes_t mark = saying(message);
    nvtxDomainMarkEx(domain, &mark);
}

#else

bool nvtx_attach(void) {
    return false;
}

void nvtx_push(const char *name) {
    (void)name;
}

void nvtx_pop(void) {}

void nvtx_mark(const char *message) {
    (void)message;
}

#endif
