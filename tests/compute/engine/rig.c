#include "rig.h"

#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void ask_the_double_for_five_devices(void) {
    setenv("CUDA_DOUBLE_DEVICES", "5", 1);
}

void use_devices(fixture *f, gpurt_client_desc desc) {
    if (desc.devices == NULL && backend_under_test() == ON_HOST) {
        desc.devices = "host,host,host,host,host";
    }
    if (desc.memory_limit == 0) desc.memory_limit = CAPACITY;
    fixture_reopen(f, &desc);
}

gpurt_engine *new_engine(fixture *f, gpurt_engine_desc desc) {
    gpurt_engine *engine = NULL;
    desc.struct_size = sizeof desc;
    assert_ok(gpurt_engine_create(f->client, &desc, &engine));
    return engine;
}

gpurt_engine *open_engine(fixture *f, gpurt_engine_desc desc) {
    use_devices(f, (gpurt_client_desc){0});
    return new_engine(f, desc);
}

gpurt_reservation *reserve(gpurt_engine *engine, uint64_t devices, size_t bytes) {
    gpurt_reservation *reservation = NULL;
    assert_ok(gpurt_reservation_create(engine, devices, bytes, &reservation));
    return reservation;
}

void fragment(fixture *f, uint32_t device) {
    gpurt_handle pieces[64];
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        pieces[i] =
            new_buffer(f, gpurt_default_stream(f->client, device), CAPACITY / COUNT_OF(pieces));
    }
    for (size_t i = 0; i < COUNT_OF(pieces); i += 2) assert_ok(gpurt_free(pieces[i]));
}

static size_t count_of(gpurt_tensor tensor) {
    return gpurt_type_size(tensor.type) / sizeof(float);
}

static gpurt_tensor new_ramp(fixture *f, gpurt_type type, float first, float step) {
    float *values = scratch(f, gpurt_type_size(type));
    gpurt_tensor tensor = {type, values};
    for (size_t i = 0; i < count_of(tensor); i++) values[i] = first + step * (float)i;
    return tensor;
}

gpurt_value build(gpurt_builder *builder, job_kind kind, const gpurt_tensor *inputs) {
    gpurt_value rows = gpurt_parameter(builder, inputs[0].type);
    gpurt_value row = gpurt_parameter(builder, inputs[1].type);
    gpurt_value value = gpurt_binary(builder, GPURT_OP_ADD, rows, row);
    if (kind == ADD_ROW || kind == NO_KERNEL) return value;
    if (kind == SLOW) value = gpurt_unary(builder, GPURT_OP_TANH, value);
    return gpurt_reduce(builder, GPURT_OP_SUM, value, LIST_OF(int32_t, kind == SLOW), 0);
}

job new_job(fixture *f, gpurt_engine *engine, job_kind kind, size_t rows) {
    gpurt_type first = {GPURT_DTYPE_F32, 2, {kind == NO_KERNEL ? 0 : rows, COLUMNS}};
    gpurt_type second = {GPURT_DTYPE_F32, 1, {COLUMNS}}, result;
    if (kind == SLOW) {
        first = (gpurt_type){GPURT_DTYPE_F32, 2, {256 * (size_t)sysconf(_SC_NPROCESSORS_ONLN), 1}};
        second.dims[0] = 32768;
    }
    job made = {.inputs = {new_ramp(f, first, 0, 1), new_ramp(f, second, 1, 2)},
                .info = {.struct_size = sizeof made.info}};
    gpurt_builder *builder = NULL;
    assert_ok(gpurt_builder_create(&builder));
    gpurt_value value = build(builder, kind, made.inputs);
    assert_ok(gpurt_value_get_type(builder, value, &result));
    assert_ok(gpurt_computation_create(engine, builder, &value, 1, 0, &made.computation));
    gpurt_builder_destroy(builder);
    made.output = new_ramp(f, result, UNTOUCHED, 0);
    return made;
}

gpurt_status execute(job *job) {
    return gpurt_computation_execute(job->computation, job->inputs, 2, &job->output, 1, &job->info);
}

static bool output_is_ramp(const job *job, float first, float step, float column_step) {
    const float *values = job->output.data;
    for (size_t i = 0; i < count_of(job->output); i++) {
        if (values[i] != first + step * (float)i + column_step * (float)(i % COLUMNS)) return false;
    }
    return true;
}

bool has_added_row(const job *job) {
    return output_is_ramp(job, 1, 1, 2);
}

bool is_untouched(const job *job) {
    return output_is_ramp(job, UNTOUCHED, 0, 0);
}

gpurt_execution_info execute_once(fixture *f, gpurt_engine *engine, job_kind kind, size_t rows,
                                  gpurt_status expected) {
    job once = new_job(f, engine, kind, rows);
    assert_status(execute(&once), expected);
    assert_int_equal(once.info.status, expected);
    if (expected != GPURT_OK) assert_true(is_untouched(&once));
    if (expected == GPURT_OK && kind == ADD_ROW) assert_true(has_added_row(&once));
    gpurt_computation_destroy(once.computation);
    /* CUDA cannot stop a kernel that has overrun. */
    while (expected == GPURT_ERROR_TIMEOUT && gpurt_client_sync(f->client) == expected)
        usleep(1000);
    return once.info;
}

gpurt_engine_summary summary_of(gpurt_engine *engine) {
    gpurt_engine_summary summary = {.struct_size = sizeof summary};
    assert_ok(gpurt_engine_get_summary(engine, &summary));
    return summary;
}

gpurt_device_health health_of(gpurt_engine *engine, uint32_t device) {
    gpurt_device_health health = {.struct_size = sizeof health};
    assert_ok(gpurt_engine_get_health(engine, device, &health));
    return health;
}

uint64_t placed(gpurt_engine *engine, size_t bytes) {
    uint64_t devices = 0;
    assert_ok(gpurt_engine_place(engine, bytes, &devices));
    return devices;
}
