/* One client with a GPU and a host device. */
#include "concurrency/steps.h"

typedef struct two_kinds {
    gpurt_stream *gpu, *cpu;
    gpurt_handle on_gpu, on_cpu;
} two_kinds;

static two_kinds reopen_mixed(fixture *f, size_t count) {
    fixture_reopen(f, &(gpurt_client_desc){.devices = "cuda:0,host"});
    two_kinds m = {.gpu = f->work, .cpu = new_stream(f, 1), .on_gpu = buffer_filled(f, count, 0)};
    m.on_cpu = new_buffer(f, m.cpu, m.on_gpu.size);
    return m;
}

static void round_trip(fixture *f, const two_kinds *m, gpurt_stream *out, gpurt_stream *back) {
    assert_ok(increment(f, m->gpu, m->on_gpu));
    assert_ok(gpurt_copy(out, m->on_cpu, m->on_gpu));
    assert_ok(increment(f, m->cpu, m->on_cpu));
    assert_ok(gpurt_copy(back, m->on_gpu, m->on_cpu));
}

DEVICE_TEST(copies_go_both_ways_between_backends_on_a_stream_of_either) {
    two_kinds m = reopen_mixed(f, 300000); /* More than one staging block. */
    round_trip(f, &m, m.gpu, m.gpu);
    round_trip(f, &m, m.cpu, m.cpu);
    round_trip(f, &m, m.gpu, m.cpu);
    round_trip(f, &m, m.cpu, m.gpu);
    assert_reads_all(m.cpu, m.on_gpu, 8);
    assert_reads_all(m.gpu, m.on_cpu, 8);
}

DEVICE_TEST(taint_crosses_between_backends_both_ways) {
    two_kinds m = reopen_mixed(f, 2);
    spoiled(f, m.on_gpu);
    assert_skipped(gpurt_copy(m.gpu, m.on_cpu, m.on_gpu));
    assert_fails(m.cpu, m.on_cpu, REFUSAL);
    assert_ok(set(f, m.gpu, m.on_gpu, 1));
    assert_skipped(gpurt_copy(m.cpu, m.on_gpu, m.on_cpu));
    assert_fails(m.gpu, m.on_gpu, REFUSAL);
}

DEVICE_TEST(an_explicit_wait_holds_between_backends) {
    two_kinds m = reopen_mixed(f, 1);
    assert_ok(set(f, m.cpu, m.on_cpu, 0));
    gate *gate = settle_and_gate(f, m.gpu);
    assert_ok(increment(f, m.gpu, m.on_gpu));
    gate_open_soon(gate); /* The wait is allowed to block. */
    assert_ok(gpurt_stream_wait_stream(m.cpu, m.gpu));
    assert_ok(increment(f, m.cpu, m.on_cpu));
    assert_reads(m.cpu, m.on_cpu, 1);
    assert_ok(wait_one(m.on_gpu, 0));
}

DEVICE_TEST(one_capture_spans_both_backends) {
    two_kinds m = reopen_mixed(f, 16);
    assert_ok(gpurt_capture_begin(m.gpu));
    assert_ok(gpurt_stream_wait_stream(m.cpu, m.gpu));
    round_trip(f, &m, m.gpu, m.cpu);
    gpurt_graph *graph = end_capture(f, m.gpu);
    for (int round = 0; round < 4; round++)
        assert_ok(gpurt_graph_launch(round % 2 ? m.cpu : m.gpu, graph));
    assert_reads_all(f->reader, m.on_gpu, 8);
}

DEVICE_TEST(a_kernel_is_refused_the_other_backends_memory) {
    two_kinds m = reopen_mixed(f, 1);
    assert_refused(f, set(f, m.cpu, m.on_gpu, 1), GPURT_ERROR_INVALID_ARGUMENT, "cannot reach",
                   m.on_gpu);
    assert_refused(f, set(f, m.gpu, m.on_cpu, 1), GPURT_ERROR_INVALID_ARGUMENT, "cannot reach",
                   m.on_cpu);
}
