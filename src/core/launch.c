/* Turns a kernel and its arguments into a command. */
#include <stdalign.h>
#include <string.h>

#include "core/launch_check.h"
#include "core/node.h"
#include "core/transfer.h"
#include "ptx/bounds.h"

enum { USUAL_BINDINGS = 32, USUAL_PARAM_BYTES = 4096 };

/* A launch while it is being made. The usual one fits on the stack. */
typedef struct launch {
    command command;
    gpurt_launch_desc resized_desc;
    arena overflow;
    binding bindings[USUAL_BINDINGS];
    native_region regions[USUAL_BINDINGS];
    alignas(16) char params[USUAL_PARAM_BYTES];
} launch;

/* ---- At each run */

static inline void bind_params(command *self) {
    char *params = self->work.as.launch.params;
    const binding *bound = self->bindings, *end = bound + self->as.launch.direct_count;
    for (; bound < end; bound++) {
        memcpy(params + bound->use.param_offset, &bound->address, sizeof bound->address);
    }
}

/* The host device checks every access against the launch's slices. */
__attribute__((noinline)) static void bind_regions(command *self) {
    native_region *regions = self->as.launch.regions;
    size_t count = 0;
    for (const binding *bound = self->bindings; bound < self->bindings + self->count; bound++) {
        if (bound->use.role == ROLE_GRID) continue;
        regions[count++] = (native_region){.address = bound->address,
                                           .memory = (void *)bound->address,
                                           .size = bound->handle.size,
                                           .argument = bound->use.index,
                                           .indirect = bound->use.role == ROLE_INDIRECT,
                                           .writable = bound->use.mode & ACCESS_WRITE};
    }
    self->work.as.launch.regions = regions;
    self->work.as.launch.region_count = count;
}

static void bind_launch(command *self) {
    bind_params(self);
    if (self->as.launch.regions != NULL) bind_regions(self);
}

/* A launch of no threads still consults its inputs, but has overwritten nothing. */
static inline void set_grid(command *self, gpurt_dim3 grid) {
    self->work.as.launch.grid = grid;
    bool is_empty = grid.x == 0;
    self->place = is_empty ? NOWHERE : ON_QUEUE;
    self->step_kind = is_empty ? STEP_CONSULT : STEP_WORK;
}

/* A grid that cannot be read is a fault. If the reason is taint, registration finds it there too,
 * and skips the launch instead. */
static void read_grid(gpurt_client *client, command *self, error_info *fault) {
    if (fault->status != GPURT_OK) return;
    gpurt_dim3 grid = {0};
    if (transfer_read(client, NULL, self->bindings[self->count - 1].handle, &grid, fault) !=
        GPURT_OK) {
        if (fault->status == GPURT_TAINTED) fault->status = GPURT_ERROR_INVALID_STATE;
        error_prefix(fault, "`grid_from` could not be read: ");
        return;
    }
    if (grid.x == 0 || grid.y == 0 || grid.z == 0) grid = (gpurt_dim3){0, 1, 1};
    check_grid(client->devices[self->device].backend, grid, fault);
    set_grid(self, grid);
}

/* ---- In a graph */

static bool keep_arguments(node *copy, const command *from) {
    const gpurt_launch_desc *desc = from->as.launch.desc;
    size_t direct = from->as.launch.arg_count, count = direct + desc->indirect_count;
    copy->args = arena_alloc(&copy->storage, count, sizeof *copy->args);
    if (copy->args == NULL) return false;
    for (; copy->arg_count < count; copy->arg_count++) {
        size_t i = copy->arg_count;
        gpurt_arg *arg = &copy->args[i];
        *arg = i < direct ? from->as.launch.args[i] : desc->indirect[i - direct];
        if (arg->kind != GPURT_ARG_BYTES || arg->as.bytes.data == NULL) continue;
        /* One that is too large fits no parameter, so its bytes are never read. */
        size_t size = arg->as.bytes.size <= PTX_MAX_PARAM_BYTES ? arg->as.bytes.size : 0;
        arg->as.bytes.data = arena_copy(&copy->storage, arg->as.bytes.data, size, 1);
        if (arg->as.bytes.data == NULL) return false;
    }
    return true;
}

static bool keep_launch(node *copy, command *from) {
    command *cmd = &copy->command;
    node_hold_subject(copy, (object *)from->as.launch.kernel);
    gpurt_launch_desc *desc = arena_copy(&copy->storage, from->as.launch.desc, 1, sizeof *desc);
    if (desc == NULL || !keep_arguments(copy, from)) return false;
    desc->struct_size = sizeof *desc;
    desc->indirect = copy->args + from->as.launch.arg_count;
    cmd->as.launch.desc = desc;
    cmd->as.launch.args = copy->args;
    if (copy->fault.status != GPURT_OK) return true;

    launch_work *work = &cmd->work.as.launch;
    work->params = arena_copy(&copy->storage, work->params, work->param_bytes, 1);
    if (from->as.launch.regions == NULL) return work->params != NULL;
    cmd->as.launch.regions = arena_alloc(&copy->storage, cmd->count, sizeof(native_region));
    return work->params != NULL && cmd->as.launch.regions != NULL;
}

static gpurt_status reissue_launch(const node *old, gpurt_stream *stream, const gpurt_arg *args,
                                   const gpurt_dim3 *grid) {
    const command *cmd = &old->command;
    gpurt_launch_desc desc = *cmd->as.launch.desc;
    desc.indirect = args + cmd->as.launch.arg_count;
    if (grid != NULL) desc.grid = *grid;
    if (cmd->type->prepare != NULL) desc.grid_from = cmd->bindings[cmd->count - 1].handle;
    return gpurt_launch(stream, cmd->as.launch.kernel, &desc, args, cmd->as.launch.arg_count);
}

#define ANY_LAUNCH \
    .is_launch = true, .keep = keep_launch, .reissue = reissue_launch, .takes_values = true
static const command_type launch_type = {ANY_LAUNCH, .can_be_usual = true, .has_grid = true,
                                         .bind = bind_launch};
static const command_type grid_from_type = {ANY_LAUNCH, .prepare = read_grid, .bind = bind_launch};
/* For a kernel that this client cannot keep alive, and for buffers that could not be listed. */
static const command_type hopeless_type = {.is_launch = true, .owns_name = true};

/* ---- Preparing */

/* Packs an argument that is no buffer, and is of a kind that fits. False if its bytes do not. */
static inline bool pack_value(char *slot, const gpurt_arg *arg, size_t size) {
    if (UNLIKELY(arg->kind == GPURT_ARG_BYTES)) {
        if (arg->as.bytes.size != size || arg->as.bytes.data == NULL) return false;
        memcpy(slot, arg->as.bytes.data, size);
    } else if (size == sizeof(uint32_t)) {
        memcpy(slot, &arg->as.u32, sizeof(uint32_t));
    } else {
        uint64_t value = arg->kind == GPURT_ARG_NULL ? 0 : arg->as.u64;
        memcpy(slot, &value, sizeof value);
    }
    return true;
}

/* Returns where the next binding goes: a buffer that does not fit is still tainted. */
COLD static binding *reject_argument(const command *cmd, const gpurt_arg *arg, binding *next,
                                     error_info *fault) {
    size_t index = (size_t)(arg - cmd->as.launch.args);
    const ptx_param *param = &cmd->as.launch.loaded->signature.params[index];
    if (fault->status == GPURT_OK) explain_argument(arg, index, param, fault);
    uint8_t mode = (uint8_t)declared_mode(arg->kind);
    if (mode != 0)
        *next++ = (binding){arg->as.handle, {mode, ROLE_ARGUMENT, (uint16_t)index, 0}, 0};
    return next;
}

static inline void pack_arguments(command *cmd, const param_rule *rule, error_info *fault) {
    const gpurt_arg *arg = cmd->as.launch.args;
    binding *next = cmd->bindings;
    for (size_t left = cmd->as.launch.arg_count; left > 0; left--, arg++, rule++) {
        bool fits = argument_fits(arg, rule);
        if (LIKELY(fits && arg->kind <= GPURT_ARG_OVERWRITE)) {
            next->use = rule->uses[arg->kind];
            next++->handle = arg->as.handle;
        } else if (UNLIKELY(!fits || !pack_value((char *)cmd->work.as.launch.params + rule->offset,
                                                 arg, rule->size))) {
            next = reject_argument(cmd, arg, next, fault);
        }
    }
    cmd->count = (uint32_t)(next - cmd->bindings);
}

/* What the kernel was seen to do through the pointers into `buffer` that were passed by value. */
static uint32_t use_by_value(const launch *self, const ptx_signature *signature,
                             gpurt_handle buffer) {
    gpurt_client *client = self->command.as.launch.kernel->object.client;
    client_lock(client);
    const allocation *target = allocation_find(client, buffer.id);
    uintptr_t address = target == NULL ? 0 : target->address + buffer.offset;
    client_unlock(client);

    uint32_t use = 0;
    for (size_t i = 0; address != 0 && i < signature->param_count; i++) {
        const ptx_param *param = &signature->params[i];
        if (self->command.as.launch.args[i].kind != GPURT_ARG_BYTES ||
            self->command.as.launch.args[i].as.bytes.size != param->size ||
            self->command.as.launch.args[i].as.bytes.data == NULL) {
            continue;
        }
        const ptx_field whole = {0, param->use},
                        *fields = param->field_count > 0 ? param->fields : &whole;
        for (size_t f = 0; f < MAX(param->field_count, 1); f++) {
            uintptr_t pointer;
            if (fields[f].offset + sizeof pointer > param->size) continue;
            memcpy(&pointer,
                   (const char *)self->command.as.launch.args[i].as.bytes.data + fields[f].offset,
                   sizeof pointer);
            if (pointer - address < buffer.size) use |= fields[f].use;
        }
    }
    return use;
}

/* `signature` is NULL if the arguments could not be matched with parameters. */
static void bind_indirect(launch *self, const ptx_signature *signature, error_info *fault) {
    const gpurt_launch_desc *desc = self->command.as.launch.desc;
    if (fault->status == GPURT_OK)
        check_buffer_list(desc->indirect, desc->indirect_count, "indirect buffer", fault);
    for (size_t i = 0; i < desc->indirect_count; i++) {
        const gpurt_arg *arg = &desc->indirect[i];
        if (declared_mode(arg->kind) == 0) continue;
        /* The kernel may have the address from anywhere, so what was seen only adds. */
        uint32_t use = signature == NULL ? 0 : use_by_value(self, signature, arg->as.handle);
        command_bind(&self->command, arg->as.handle,
                     corrected_mode(arg->kind, use | PTX_USE_ESCAPES), ROLE_INDIRECT, i);
    }
}

static void bind_grid_from(launch *self, error_info *fault) {
    gpurt_handle grid = self->command.as.launch.desc->grid_from;
    if (grid.size < sizeof(gpurt_dim3) && fault->status == GPURT_OK) {
        error_format(fault, GPURT_ERROR_INVALID_ARGUMENT,
                     "`grid_from` has %zu bytes, but must hold three uint32", grid.size);
    }
    grid.size = MIN(grid.size, sizeof(gpurt_dim3));
    command_bind(&self->command, grid, ACCESS_READ, ROLE_GRID, 0);
    if (self->command.type == &launch_type) self->command.type = &grid_from_type;
}

static inline bool has_grid_from(const gpurt_launch_desc *desc) {
    return (desc->grid_from.id | desc->grid_from.size) != 0;
}

static inline void describe_work(gpurt_client *client, launch *self, const loaded_kernel *kernel,
                                 error_info *fault) {
    command *cmd = &self->command;
    const gpurt_launch_desc *desc = self->command.as.launch.desc;
    const device *device = client->devices[cmd->device].backend;
    if (check_block(device, kernel, desc, fault) != GPURT_OK) return;
    if (!has_grid_from(desc) && check_grid(device, desc->grid, fault) != GPURT_OK) return;

    uint32_t budget_ms = desc->budget_ms != 0 ? desc->budget_ms : client->settings.budget_ms;
    launch_work *work = &cmd->work.as.launch;
    cmd->work.kind = WORK_LAUNCH;
    work->function = kernel->function;
    work->block = desc->block;
    work->shared_bytes = (uint32_t)desc->shared_bytes;
    work->budget_ms = budget_ms == GPURT_FOREVER ? 0 : budget_ms;
    work->param_bytes = kernel->signature.param_bytes;
    set_grid(cmd, desc->grid);
    cmd->reach = UINT64_C(1) << cmd->device;
    if (device->info.backend != GPURT_BACKEND_HOST) cmd->as.launch.regions = NULL;
}

/* Finds room for the parameters, if the arguments can be matched with them. */
static inline bool match_parameters(launch *self, const loaded_kernel *kernel, error_info *fault) {
    if (UNLIKELY(kernel->rules == NULL)) return false;
    const ptx_signature *signature = &kernel->signature;
    if (UNLIKELY(self->command.as.launch.arg_count != signature->param_count)) {
        if (fault->status != GPURT_OK) return false;
        error_format(fault, GPURT_ERROR_INVALID_ARGUMENT, "%zu argument%s, but the kernel takes %u",
                     self->command.as.launch.arg_count,
                     self->command.as.launch.arg_count == 1 ? "" : "s", signature->param_count);
        return false;
    }
    void *params = signature->param_bytes <= sizeof self->params
                       ? self->params
                       : arena_alloc(&self->overflow, signature->param_bytes, 1);
    self->command.work.as.launch.params = params;
    if (UNLIKELY(params == NULL)) error_no_memory(fault);
    return params != NULL;
}

/* Even a faulty launch is compiled, so that what it would have written is known. Its first fault
 * is the one reported. */
COLD static const loaded_kernel *load_despite_fault(gpurt_kernel *kernel, uint32_t device) {
    error_info ignored = {0};
    const loaded_kernel *loaded = callback_depth > 0 ? atomic_load(&kernel->loaded[device])
                                                     : kernel_load(kernel, device, &ignored);
    error_clear(&ignored);
    return loaded;
}

/* `kernel` is NULL unless it is this client's. */
static inline void launch_prepare(gpurt_client *client, launch *self, gpurt_kernel *kernel,
                                  error_info *fault) {
    command *cmd = &self->command;
    const loaded_kernel *loaded = NULL;
    if (LIKELY(fault->status == GPURT_OK)) {
        loaded = kernel_load(kernel, cmd->device, fault);
    } else if (kernel != NULL) {
        loaded = load_despite_fault(kernel, cmd->device);
    }
    cmd->as.launch.kernel = kernel;
    cmd->as.launch.loaded = loaded;

    bool is_matched = loaded != NULL && match_parameters(self, loaded, fault);
    if (LIKELY(is_matched)) {
        pack_arguments(cmd, loaded->rules, fault);
    } else {
        command_bind_declared(cmd, self->command.as.launch.args, self->command.as.launch.arg_count,
                              ROLE_ARGUMENT);
    }
    cmd->as.launch.direct_count = cmd->count;
    if (UNLIKELY(self->command.as.launch.desc->indirect_count > 0)) {
        bind_indirect(self, is_matched ? &loaded->signature : NULL, fault);
    }
    if (UNLIKELY(has_grid_from(self->command.as.launch.desc))) bind_grid_from(self, fault);
    if (LIKELY(is_matched && fault->status == GPURT_OK)) describe_work(client, self, loaded, fault);
}

/* Takes what can be trusted of an unusual call: a descriptor of another size, lists that are
 * missing or long. False if there is no room to list its buffers. */
COLD static bool launch_accept(launch *self, error_info *fault) {
    error_info problem = {0};
    gpurt_launch_desc *desc = &self->resized_desc;
    if (self->command.as.launch.desc == NULL) error_null(&problem, "`desc`");
    if (sized_read(desc, sizeof *desc, self->command.as.launch.desc, "gpurt_launch_desc",
                   &problem) == GPURT_OK) {
        check_reserved(desc->reserved, "gpurt_launch_desc", &problem);
    }
    self->command.as.launch.desc = desc;
    if (self->command.as.launch.args == NULL && self->command.as.launch.arg_count > 0) {
        error_null(&problem, "`args`");
        self->command.as.launch.arg_count = 0;
    }
    if (desc->indirect == NULL && desc->indirect_count > 0) {
        error_null(&problem, "`indirect`");
        desc->indirect_count = 0;
    }
    size_t most = MIN(self->command.as.launch.arg_count, STEP_ACCESS_LIMIT) +
                  MIN(desc->indirect_count, STEP_ACCESS_LIMIT) + 1;
    bool has_room = most <= USUAL_BINDINGS;
    if (most > STEP_ACCESS_LIMIT) {
        error_format(&problem, GPURT_ERROR_LIMIT,
                     "a launch takes fewer than %d arguments and indirect buffers",
                     STEP_ACCESS_LIMIT);
    } else if (!has_room) {
        self->command.bindings = arena_alloc(&self->overflow, most, sizeof(binding));
        self->command.as.launch.regions = arena_alloc(&self->overflow, most, sizeof(native_region));
        has_room = self->command.bindings != NULL && self->command.as.launch.regions != NULL;
        if (!has_room) error_no_memory(&problem);
    }
    if (fault->status == GPURT_OK) error_copy(fault, &problem);
    error_clear(&problem);
    return has_room;
}

/* Sets the fault for a launch whose kernel is not its stream's client's, or that has no stream.
 * Returns the client to refuse it in, and in `kernel` the kernel if that client may use it. */
COLD static gpurt_client *launch_adopt(launch *self, gpurt_client *client, gpurt_kernel **kernel,
                                       error_info *fault) {
    if (*kernel == NULL) {
        if (fault->status == GPURT_OK) error_null(fault, "the kernel");
        return client;
    }
    gpurt_client *owner = (*kernel)->object.client;
    if (client == NULL && client_try_enter(owner)) return owner;
    if (fault->status == GPURT_OK)
        object_check_client(&(*kernel)->object, client, "the kernel", fault);
    self->command.type = &hopeless_type;
    *kernel = NULL;
    return client;
}

gpurt_status gpurt_launch(gpurt_stream *stream, gpurt_kernel *kernel, const gpurt_launch_desc *desc,
                          const gpurt_arg *args, size_t arg_count) {
    launch self;
    command *cmd = &self.command;
    error_info error = {0};
    command_init(cmd, &launch_type, kernel != NULL ? kernel->name : "(no kernel)", self.bindings);
    cmd->as.launch.regions = self.regions;
    self.command.as.launch.desc = desc;
    self.command.as.launch.args = args;
    self.command.as.launch.arg_count = arg_count;
    self.overflow = (arena){0};

    gpurt_client *client = command_enter(cmd, stream, &error);
    if (UNLIKELY(kernel == NULL || kernel->object.client != client)) {
        if (client == NULL) stream = NULL;
        client = launch_adopt(&self, client, &kernel, &error);
    }
    bool is_usual = desc != NULL && desc->struct_size == sizeof *desc && desc->reserved == 0 &&
                    desc->indirect_count == 0 && args != NULL && arg_count < USUAL_BINDINGS;
    if (LIKELY(is_usual) || launch_accept(&self, &error)) {
        launch_prepare(client, &self, kernel, &error);
    } else {
        cmd->type = &hopeless_type;
        command_refuse_args(cmd, self.command.as.launch.args, self.command.as.launch.arg_count,
                            &error);
        command_refuse_args(cmd, self.command.as.launch.desc->indirect,
                            self.command.as.launch.desc->indirect_count, &error);
    }
    gpurt_status status = command_call(client, stream, cmd, &error);
    if (UNLIKELY(self.overflow.chunks != NULL)) arena_free(&self.overflow);
    return status;
}
