/* Stands in for a profiler: NVTX loads it, and it writes down what it is told. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT char nvtx_transcript[1 << 14];
EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

static void note(nvtxDomainHandle_t domain, const char *before, const char *text,
                 const char *after) {
    size_t size = strlen(nvtx_transcript);
    snprintf(nvtx_transcript + size, sizeof nvtx_transcript - size, "%s%s%s%s",
             domain == (void *)nvtx_transcript ? "" : "(no domain)", before, text, after);
}

static nvtxDomainHandle_t create_domain(const char *name) {
    note((void *)nvtx_transcript, "", name, ": ");
    return (void *)nvtx_transcript;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range) {
    note(domain, "", range->message.ascii, "{");
    return 0;
}

static int pop(nvtxDomainHandle_t domain) {
    note(domain, "", "", "}");
    return 0;
}

static void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    note(domain, "<", event->message.ascii, ">");
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size)) return 0;
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    *table[NVTX_CBID_CORE2_DomainMarkEx] = (NvtxFunctionPointer)mark;
    return 1;
}
