#include <dlfcn.h>

#include "conformance/process.h"
#include "conformance/steps.h"

TEST(an_nvtx_tool_sees_each_command_compile_and_failure) {
    if (!in_child()) {
        run_child("NVTX_INJECTION64_PATH=" NVTX_TOOL);
        return;
    }
    fixture *f = fixture_open(NULL);
    gpurt_handle data = buffer_of(f, 0);
    /* The later ones would take the shortcut. */
    for (int i = 0; i < 3; i++) assert_ok(increment(f, f->work, data));
    assert_reads(f->reader, data, 3);
    assert_ok(gpurt_taint(f->work, data, "spilt"));

    void *tool = dlopen(NVTX_TOOL, RTLD_LAZY | RTLD_NOLOAD);
    assert_non_null(tool);
    const char *transcript = dlsym(tool, "nvtx_transcript");
    assert_contains(transcript, "gpurt: write{}load increment{compile /");
    assert_contains(transcript,
                    "kernels.cu{}}increment{}increment{}increment{}read{}taint{<taint: spilt>}");
    fixture_close(f);
}
