#include "compute/graph/program.h"

#include <stdlib.h>

#include "compute/graph/loaded.h"

/* One for each element that an operation computes or a reduction takes in. */
static uint64_t count_flops(const node_list *nodes) {
    size_t flops = 0;
    for (const tensor_node *node = nodes->items; node < nodes->items + nodes->count; node++) {
        op_kind kind = node_kind(node);
        if (kind == KIND_LEAF || kind == KIND_VIEW || kind == KIND_CAST) continue;
        const tensor_node *counted = kind == KIND_REDUCE ? &nodes->items[node->operands[0]] : node;
        flops = size_add(flops, type_elements(&counted->type));
    }
    return flops;
}

static void gather_facts(loaded_program *program) {
    const fusion_plan *plan = &program->plan;
    const tensor_graph *graph = &plan->graph->facts;
    fused_program *facts = &program->facts;
    facts->kernel_count = plan->kernel_count;
    facts->flops = count_flops(&plan->graph->nodes);
    facts->constant_bytes = plan->constant_bytes;
    facts->temporary_bytes = plan->temporary_bytes;
    facts->data_bytes = size_add(plan->constant_bytes, plan->temporary_bytes);
    for (size_t i = 0; i < graph->input_count + graph->output_count; i++)
        facts->data_bytes = size_add(facts->data_bytes, plan->buffers[i].bytes);
    for (size_t k = 0; k < plan->kernel_count; k++) {
        const plan_kernel *kernel = &plan->kernels[k];
        for (size_t i = 0; i < kernel->arg_count; i++) {
            size_t bytes = plan->buffers[kernel->args[i].buffer].bytes;
            facts->bytes_moved = size_add(facts->bytes_moved, bytes);
        }
    }
}

static gpurt_status create_kernels(loaded_program *program, error_info *error) {
    /* A fused multiply-add would round differently from the two operations apart. */
    static const char *const options[] = {"--fmad=false"};
    const fusion_plan *plan = &program->plan;
    program->kernels = calloc(plan->kernel_count + 1, sizeof(gpurt_kernel *));
    if (program->kernels == NULL) return error_no_memory(error);
    gpurt_status status = GPURT_OK;
    for (size_t i = 0; i < plan->kernel_count && status == GPURT_OK; i++) {
        /* No file name: a relative one would put the working directory in the CUBIN. */
        gpurt_kernel_desc desc = {.struct_size = sizeof desc,
                                  .source = program->facts.source,
                                  .name = plan->kernels[i].name,
                                  .options = options,
                                  .option_count = COUNT_OF(options)};
        status = gpurt_kernel_create(program->client, &desc, &program->kernels[i]);
    }
    return error_from_call(status, error);
}

gpurt_status fused_program_create(gpurt_client *client, const tensor_graph *graph,
                                  fused_program **out, error_info *error) {
    *out = NULL;
    uint32_t devices = gpurt_device_count(client);
    loaded_program *program = calloc(1, sizeof *program + devices * sizeof *program->constants);
    if (program == NULL) return error_no_memory(error);
    program->client = client;
    program->device_count = devices;
    pthread_mutex_init(&program->lock, NULL);
    fusion_plan *plan = &program->plan;
    plan->graph = body_of(graph);
    if (plan_fuse(plan) && plan_lay_out_threads(plan) && plan_place_buffers(plan))
        program->facts.source = plan_write_source(plan);
    gpurt_status status =
        program->facts.source != NULL ? create_kernels(program, error) : error_no_memory(error);
    if (status != GPURT_OK) {
        fused_program_destroy(&program->facts);
        return status;
    }
    gather_facts(program);
    *out = &program->facts;
    return GPURT_OK;
}

void fused_program_destroy(fused_program *program) {
    loaded_program *self = (loaded_program *)program;
    if (self == NULL) return;
    for (size_t i = 0; self->kernels != NULL && i < self->plan.kernel_count; i++)
        gpurt_kernel_destroy(self->kernels[i]);
    for (uint32_t i = 0; i < self->device_count; i++) gpurt_free(self->constants[i]);
    free((void *)self->kernels);
    free((char *)program->source);
    plan_free(&self->plan);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

gpurt_status fused_program_compile(fused_program *program, uint32_t device, const void **out_code,
                                   size_t *out_code_bytes, error_info *error) {
    const loaded_program *self = (loaded_program *)program;
    gpurt_kernel_info info = {.struct_size = sizeof info, .code = ""};
    gpurt_status status = GPURT_OK;
    for (size_t i = 0; i < program->kernel_count && status == GPURT_OK; i++)
        status = gpurt_kernel_get_info(self->kernels[i], device, &info);
    *out_code = info.code;
    *out_code_bytes = info.code_bytes;
    return error_from_call(status, error);
}

/* On the default stream, which is never being captured. Other streams are ordered by the bytes. */
static gpurt_status upload_constants(const loaded_program *program, uint32_t device,
                                     gpurt_handle *out) {
    const fusion_plan *plan = &program->plan;
    gpurt_stream *stream = gpurt_default_stream(program->client, device);
    gpurt_status status = gpurt_alloc(stream, plan->constant_bytes, out);
    for (size_t i = 0; i < plan->buffer_count && status == GPURT_OK; i++) {
        const plan_buffer *buffer = &plan->buffers[i];
        if (buffer->kind != BUFFER_CONSTANT) continue;
        status = gpurt_write(stream, gpurt_slice(*out, buffer->offset, buffer->bytes), buffer->data,
                             buffer->bytes);
    }
    if (status != GPURT_OK) {
        gpurt_free(*out);
        *out = (gpurt_handle){0};
    }
    return status;
}

gpurt_status program_constants(loaded_program *program, uint32_t device, gpurt_handle *out,
                               error_info *error) {
    if (program->plan.constant_bytes == 0) return GPURT_OK;
    pthread_mutex_lock(&program->lock);
    gpurt_handle *constants = &program->constants[device];
    gpurt_status status =
        constants->id != 0 ? GPURT_OK : upload_constants(program, device, constants);
    *out = *constants;
    pthread_mutex_unlock(&program->lock);
    return error_from_call(status, error);
}
