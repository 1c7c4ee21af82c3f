#include "core/program.h"

#include <string.h>

#include "core/observe.h"
#include "core/progress.h"

static void image_destroy(image *image) {
    ptx_module_destroy(image->parsed);
    jit_output_free(&image->output);
    error_clear(&image->error);
    free(image);
}

static void program_detach(object *self) {
    program *program = (struct program *)self;
    for (const program_bytes *known = program->variables; known != NULL; known = known->next) {
        allocation_drop(self->client, known->bytes);
    }
}

static void program_release(object *self) {
    program *program = (struct program *)self;
    const gpurt_client *client = self->client;
    for (uint32_t i = 0; i < client->device_count && client_may_release(client); i++) {
        device_module *module = program->modules[i];
        if (module != NULL) client->devices[i].backend->ops->module_unload(module);
    }
    for (image *next; program->images != NULL; program->images = next) {
        next = program->images->next;
        image_destroy(program->images);
    }
    arena_free(&program->storage);
    pthread_mutex_destroy(&program->lock);
}

static const object_type program_type = {.detach = program_detach, .release = program_release};

/* A template has no code until an instance is asked for, so each instance is its own program. */
static jit_request request_for(const gpurt_kernel_desc *desc) {
    bool is_instance = desc->language == GPURT_LANGUAGE_CUDA && strchr(desc->name, '<') != NULL;
    return (jit_request){.source = desc->source,
                         .file_name = desc->file_name,
                         .options = desc->options,
                         .option_count = desc->option_count,
                         .instance = is_instance ? desc->name : NULL};
}

static digest key_of(const jit_request *request, uint32_t language) {
    digest key = {0};
    digest_add(&key, &language, sizeof language);
    digest_add_string(&key, request->source);
    digest_add_string(&key, request->file_name);
    digest_add_string(&key, request->instance);
    for (size_t i = 0; i < request->option_count; i++) digest_add_string(&key, request->options[i]);
    return key;
}

static bool keep_string(arena *storage, const char **string) {
    if (*string == NULL) return true;
    *string = arena_string(storage, *string, strlen(*string));
    return *string != NULL;
}

static bool keep_request(arena *storage, jit_request *request) {
    const char **options =
        arena_copy(storage, request->options, request->option_count, sizeof *options);
    request->options = options;
    bool is_kept = options != NULL && keep_string(storage, &request->source) &&
                   keep_string(storage, &request->file_name) &&
                   keep_string(storage, &request->instance);
    for (size_t i = 0; is_kept && i < request->option_count; i++) {
        is_kept = keep_string(storage, &options[i]);
    }
    return is_kept;
}

/* With the client's lock. */
static program *program_share(gpurt_client *client, digest key) {
    LIST_EACH(link, &client->programs) {
        program *program = CONTAINER_OF(link, struct program, link);
        if (!digest_equal(program->key, key)) continue;
        object_hold(&program->object);
        program->kernels++;
        return program;
    }
    return NULL;
}

static program *program_create(gpurt_client *client, digest key, jit_request request, bool is_ptx) {
    program *created = calloc(1, sizeof *created + client->device_count * sizeof *created->modules);
    if (created == NULL) return NULL;
    if (!keep_request(&created->storage, &request)) {
        arena_free(&created->storage);
        free(created);
        return NULL;
    }
    created->key = key;
    created->request = request;
    created->is_ptx = is_ptx;
    created->kernels = 1;
    pthread_mutex_init(&created->lock, NULL);
    return created;
}

gpurt_status program_acquire(gpurt_client *client, const gpurt_kernel_desc *desc, program **out,
                             error_info *error) {
    jit_request request = request_for(desc);
    digest key = key_of(&request, desc->language);
    client_lock(client);
    *out = program_share(client, key);
    client_unlock(client);
    if (*out != NULL) return GPURT_OK;

    /* The source is copied with no lock, so another thread may have been quicker. */
    program *created = program_create(client, key, request, desc->language == GPURT_LANGUAGE_PTX);
    if (created == NULL) return error_no_memory(error);
    client_lock(client);
    object_init(&created->object, client, &program_type);
    *out = program_share(client, key);
    if (*out != NULL) {
        object_drop(&created->object);
    } else {
        list_append(&client->programs, &created->link);
        *out = created;
    }
    client_unlock(client);
    return GPURT_OK;
}

void program_unshare(program *program) {
    if (--program->kernels == 0) list_remove(&program->link);
}

static gpurt_status compile_source(const program *program, image *image, error_info *error) {
    gpurt_client *client = program->object.client;
    jit_request request = program->request;
    request.target = image->target;
    const char *name = request.instance != NULL ? request.instance : request.file_name;
    stretch compiling = stretch_begin(client, "compile", name != NULL ? name : "source");
    gpurt_status status = jit_compile(client->config.cache, &request, &image->output, error);
    stretch_end(client, &compiling, image->output.cache_hit ? "hit" : "miss", error);
    client_lock(client);
    client->stats.compiles += image->output.compiled;
    client->stats.cache_hits += image->output.cache_hit;
    client_unlock(client);
    const jit_output *output = &image->output;
    image->code =
        (device_code){.ptx = output->ptx, .ptx_size = output->ptx_size, .cubin = output->cubin};
    return status;
}

static gpurt_status image_build(const program *program, image *image, error_info *error) {
    gpurt_status status = GPURT_OK;
    if (program->is_ptx) {
        static const char byte_order_mark[] = "\xEF\xBB\xBF";
        const char *text = program->request.source;
        if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
            text += strlen(byte_order_mark);
        image->code = (device_code){.ptx = text, .ptx_size = strlen(text)};
    } else {
        status = compile_source(program, image, error);
    }
    if (status == GPURT_OK)
        status = ptx_parse(image->code.ptx, image->code.ptx_size, &image->parsed, error);
    image->code.parsed = image->parsed;
    if (status == GPURT_ERROR_COMPILE) error_prefix(error, "compile error\n");
    return status;
}

gpurt_status program_compile(program *program, uint32_t device, const image **out,
                             error_info *error) {
    jit_target target = program->object.client->devices[device].backend->target;
    image *image = program->images;
    while (image != NULL && memcmp(&image->target, &target, sizeof target) != 0)
        image = image->next;
    if (image == NULL) {
        image = calloc(1, sizeof *image);
        if (image == NULL) return error_no_memory(error);
        image->target = target;
        gpurt_status status = image_build(program, image, &image->error);
        if (status != GPURT_OK && !is_lasting(status)) {
            error_copy(error, &image->error);
            image_destroy(image);
            return status;
        }
        if (status == GPURT_OK) error_clear(&image->error);
        image->next = program->images;
        program->images = image;
    }
    *out = image;
    return image->error.status == GPURT_OK ? GPURT_OK : error_copy(error, &image->error);
}

gpurt_status program_load(program *program, uint32_t device, const image *image,
                          device_module **out, error_info *error) {
    struct device *backend = program->object.client->devices[device].backend;
    gpurt_status status = GPURT_OK;
    *out = program->modules[device];
    if (*out == NULL) status = backend->ops->module_load(backend, &image->code, out, error);
    if (status == GPURT_OK) program->modules[device] = *out;
    return status;
}

gpurt_status program_variable(program *program, uint32_t device, const ptx_variable *variable,
                              allocation **out, error_info *error) {
    for (const program_bytes *known = program->variables; known != NULL; known = known->next) {
        *out = known->bytes;
        if (known->variable == variable && known->bytes->device == device) return GPURT_OK;
    }
    gpurt_client *client = program->object.client;
    const device_ops *ops = client->devices[device].backend->ops;
    uintptr_t address = 0;
    gpurt_status status = ops->variable_find(program->modules[device], variable, &address, error);
    if (status != GPURT_OK) return status;
    program_bytes *added = arena_alloc(&program->storage, 1, sizeof *added);
    if (added == NULL) return error_no_memory(error);

    client_lock(client);
    *out = allocation_create(client, device, MEMORY_DEVICE, variable->size);
    if (*out != NULL) {
        (*out)->address = address;
        (*out)->holds++;
        allocation_free(client, *out);
        *added = (program_bytes){program->variables, variable, *out};
        program->variables = added;
    }
    client_unlock(client);
    return *out != NULL ? GPURT_OK : error_no_memory(error);
}
