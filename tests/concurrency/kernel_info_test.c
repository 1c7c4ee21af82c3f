/* Asking a kernel about itself, and handles to its variables. */
#include "concurrency/steps.h"

static gpurt_kernel_info info_of(gpurt_kernel *kernel) {
    gpurt_kernel_info info = {.struct_size = sizeof info};
    assert_ok(gpurt_kernel_get_info(kernel, 0, &info));
    return info;
}

static gpurt_handle variable(fixture *f, const char *kernel, uint32_t device, const char *name) {
    gpurt_handle handle = {0};
    assert_ok(gpurt_kernel_get_variable(suite_kernel(f, kernel), device, name, &handle));
    return adopt_buffer(f, handle);
}

static gpurt_status weigh(fixture *f, gpurt_stream *stream, gpurt_handle weights,
                          gpurt_handle out) {
    gpurt_launch_desc desc = gpurt_launch_1d(4, 4);
    desc.indirect = (gpurt_arg[]){gpurt_in(weights)};
    desc.indirect_count = 1;
    return launch_with(stream, suite_kernel(f, "weigh"), &desc, gpurt_out(out));
}

DEVICE_TEST(a_kernel_reports_its_resources_and_its_limits_are_the_ones_enforced) {
    gpurt_kernel *hungry = suite_kernel(f, "hungry");
    gpurt_kernel_info info = info_of(hungry);
    assert_int_equal(info.param_count, 2);
    assert_int_equal(info.static_shared_bytes, 1024);
    assert_int_equal(info.max_block_threads, 64);
    assert_true(info.local_bytes >= 256);
    assert_int_equal(info.registers == 0, backend_under_test() == ON_HOST);
    assert_string_equal(info.log, "");
    assert_int_equal(info_of(suite_kernel(f, "post")).static_shared_bytes, 0);

    gpurt_handle out = buffer_of(f, 0);
    gpurt_launch_desc desc = gpurt_launch_1d(1, info.max_block_threads);
    desc.shared_bytes = info.max_dynamic_shared_bytes;
    assert_ok(launch_with(f->work, hungry, &desc, gpurt_out(out), gpurt_i32(9)));
    assert_reads(f->reader, out, 9);
    desc.shared_bytes++;
    assert_status(launch_with(f->work, hungry, &desc, gpurt_out(out), gpurt_i32(9)),
                  GPURT_ERROR_LIMIT);
}

DEVICE_TEST(the_log_holds_the_compilers_warnings) {
    gpurt_kernel_desc desc = {.source = "__global__ void idle() { int forgotten; }",
                              .name = "idle"};
    gpurt_kernel_info info = info_of(new_kernel(f, desc));
    assert_contains(info.log, "forgotten");
    assert_int_equal(info.param_count, 0);
}

DEVICE_TEST(a_kernel_has_the_symbol_that_its_code_knows_it_by) {
    gpurt_kernel_desc desc = {.source = "template <class T> __global__ void zero(T *) {}\n"
                                        "extern \"C\" __global__ void plain() {}",
                              .name = "zero<float>"};
    assert_string_equal(info_of(new_kernel(f, desc)).symbol, "_Z4zeroIfEvPT_");
    desc.name = "plain";
    assert_string_equal(info_of(new_kernel(f, desc)).symbol, "plain");
}

DEVICE_TEST(each_parameter_has_its_size_kind_and_access) {
    static const gpurt_param_info expected[] = {
        {.size = 8, .kind = GPURT_PARAM_POINTER, .loads = 1},
        {.size = 8, .kind = GPURT_PARAM_POINTER, .stores = 1},
        {.size = 8, .kind = GPURT_PARAM_POINTER, .loads = 1, .stores = 1},
        {.size = 8, .kind = GPURT_PARAM_INTEGER, .escapes = 1},
        {.size = 8, .kind = GPURT_PARAM_POINTER, .stores = 1},
        {.size = 4, .kind = GPURT_PARAM_FLOAT},
        {.size = 8, .kind = GPURT_PARAM_FLOAT},
        {.size = 2, .kind = GPURT_PARAM_INTEGER},
        {.size = 8, .kind = GPURT_PARAM_BYTES},
    };
    gpurt_kernel *kernel = suite_kernel(f, "every_kind");
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        gpurt_param_info param = {.struct_size = sizeof param};
        assert_ok(gpurt_kernel_get_param(kernel, 0, i, &param));
        assert_int_equal(param.size, expected[i].size);
        assert_int_equal(param.kind, expected[i].kind);
        assert_int_equal(param.loads, expected[i].loads);
        assert_int_equal(param.stores, expected[i].stores);
        if (i <= 4) assert_int_equal(param.escapes, expected[i].escapes);
    }
    assert_int_equal(info_of(kernel).param_count, COUNT_OF(expected));
}

SCENARIO(a_constant_is_read_written_ordered_and_tainted_like_any_buffer) {
    gpurt_handle weights = variable(f, "weigh", 0, "weights"), out = buffer_filled(f, 4, 0);
    gpurt_handle next = buffer_of(f, 5, 6, 7, 8);
    assert_reads(f->reader, weights, 1, 2, 3, 4);
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(gpurt_copy(f->work, weights, next));
    assert_ok(weigh(f, f->reader, weights, out));
    assert_held(out);
    gate_open(gate);
    assert_reads(f->reader, out, 50, 60, 70, 80);

    spoiled(f, weights);
    assert_skipped(weigh(f, f->reader, weights, out));
    assert_ok(write_values(f->work, weights, 0, 1, 0, 1));
    assert_ok(weigh(f, f->reader, weights, out));
    assert_reads(f->reader, out, 0, 10, 0, 10);
}

DEVICE_TEST(the_kernels_of_a_compile_share_a_variable_and_each_device_has_its_own) {
    gpurt_handle first = variable(f, "post", 0, "mailbox");
    gpurt_handle second = variable(f, "collect", 0, "mailbox"), seen = buffer_of(f, 0);
    assert_ok(write_values(f->work, first, 7));
    assert_ok(collect(f, f->work, seen));
    assert_reads(f->reader, seen, 7);
    assert_reads(f->reader, second, 7);
    spoiled(f, first);
    assert_fails(f->reader, second, REFUSAL);
    if (gpurt_device_count(f->client) > 1)
        assert_reads(new_stream(f, 1), variable(f, "post", 1, "mailbox"), 0);
    assert_ok(write_values(f->work, second, 8));
    assert_reads(f->reader, first, 8);
}

/* Unlike foreign memory, nothing but gpurt can have mended it meanwhile. */
DEVICE_TEST(a_variable_stays_tainted_when_its_handle_is_freed_and_asked_for_again) {
    assert_ok(gpurt_free(spoiled(f, variable(f, "post", 0, "mailbox"))));
    assert_ok(gpurt_client_sync(f->client));
    assert_fails(f->reader, variable(f, "post", 0, "mailbox"), REFUSAL);
}

DEVICE_TEST(a_variable_outlives_its_kernel) {
    gpurt_kernel_desc desc = {.struct_size = sizeof desc,
                              .source = file_text(f, TEST_FOLDER "/kernels.cu"),
                              .file_name = TEST_FOLDER "/kernels.cu",
                              .name = "weigh"};
    gpurt_kernel *kernel = NULL;
    gpurt_handle weights = {0};
    assert_ok(gpurt_kernel_create(f->client, &desc, &kernel));
    assert_ok(gpurt_kernel_get_variable(kernel, 0, "weights", &weights));
    gpurt_kernel_destroy(kernel);
    assert_ok(gpurt_client_sync(f->client));
    assert_ok(increment(f, f->work, weights));
    assert_reads(f->reader, weights, 2, 3, 4, 5);
    assert_ok(gpurt_free(weights));
}

static void assert_all_three_fail(gpurt_kernel *kernel, uint32_t device, gpurt_status status,
                                  const char *text) {
    gpurt_kernel_info info = {.struct_size = sizeof info};
    gpurt_param_info param = {.struct_size = sizeof param};
    gpurt_handle handle = {1, 2, 3};
    assert_error(gpurt_kernel_get_info(kernel, device, &info), status, text);
    assert_error(gpurt_kernel_get_param(kernel, device, 0, &param), status, text);
    assert_error(gpurt_kernel_get_variable(kernel, device, "mailbox", &handle), status, text);
    assert_int_equal(handle.id, 0);
}

DEVICE_TEST(bad_questions_to_a_kernel_are_refused) {
    const gpurt_status invalid = GPURT_ERROR_INVALID_ARGUMENT;
    gpurt_kernel *kernel = suite_kernel(f, "post");
    assert_all_three_fail(NULL, 0, invalid, "NULL");
    assert_all_three_fail(kernel, gpurt_device_count(f->client), invalid, "device");
    assert_all_three_fail(broken_kernel(f), 0, GPURT_ERROR_COMPILE, REFUSAL);

    gpurt_param_info param = {.struct_size = sizeof param};
    gpurt_handle handle = {0};
    assert_error(gpurt_kernel_get_info(kernel, 0, NULL), invalid, "NULL");
    assert_error(gpurt_kernel_get_info(kernel, 0, &(gpurt_kernel_info){0}), invalid, "struct_size");
    assert_error(gpurt_kernel_get_param(kernel, 0, 0, NULL), invalid, "NULL");
    assert_error(gpurt_kernel_get_param(kernel, 0, 1, &param), invalid, "parameter");
    assert_error(gpurt_kernel_get_variable(kernel, 0, NULL, &handle), invalid, "NULL");
    assert_error(gpurt_kernel_get_variable(kernel, 0, "mailbox", NULL), invalid, "NULL");
    assert_error(gpurt_kernel_get_variable(kernel, 0, "letterbox", &handle), invalid, "letterbox");
    assert_error(gpurt_kernel_get_variable(kernel, 0, "post", &handle), invalid, "post");
    assert_int_equal(stats_of(f).live_failures, 0);
}
