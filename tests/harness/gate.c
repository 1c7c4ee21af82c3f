#include <stdatomic.h>

#include "harness/backend.h"

struct gate {
    atomic_int *open; /* In pinned memory, which a kernel watches. */
};

gate *gate_close(fixture *f, gpurt_stream *stream) {
    gate *closed = scratch(f, sizeof *closed);
    gpurt_handle flag = new_pinned(f, sizeof *closed->open);
    void *address = NULL;
    assert_ok(gpurt_map(flag, GPURT_OUT, &address));
    closed->open = address;
    atomic_store(closed->open, 0);
    assert_ok(gpurt_unmap(flag, NULL));
    gpurt_kernel *wait = kernel_at(f, HARNESS_FOLDER "/gate.cu", "wait_until_open");
    assert_ok(launch(stream, wait, 1, gpurt_in(flag)));
    return closed;
}

void gate_open(gate *gate) {
    atomic_store(gate->open, 1);
}
