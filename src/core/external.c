/* Someone else's work as a command. */
#include "core/command.h"
#include "core/launch_check.h"

enum { USUAL_BUFFERS = 32 };

static gpurt_status call_application(void *user, void *native_stream, error_info *error) {
    const command *self = user;
    const gpurt_external_desc *desc = self->as.external.desc;
    gpurt_external_call call = {.struct_size = sizeof call,
                                .native_stream = native_stream,
                                .addresses = self->as.external.addresses};
    callback_depth++;
    desc->run(desc->user, &call);
    callback_depth--;
    if (call.succeeded != 0) return GPURT_OK;
    return error_set(error, GPURT_ERROR_EXTERNAL, "%s",
                     call.message != NULL ? call.message : "its `run` did not set `succeeded`");
}

static void bind_external(command *self) {
    for (size_t i = 0; i < self->count; i++) {
        self->as.external.addresses[i] = (void *)self->bindings[i].address;
    }
    self->work = (work){WORK_EXTERNAL, .as.external = {call_application, self}};
}

static gpurt_status run_external_here(command *self, error_info *error) {
    return call_application(self, NULL, error);
}

static const command_type external_type = {
    .is_launch = true, .owns_name = true, .bind = bind_external, .run_here = run_external_here};

static gpurt_status check_external(const gpurt_external_desc *desc, const gpurt_arg *buffers,
                                   size_t count, error_info *error) {
    if (desc->run == NULL) return error_null(error, "`run`");
    if (buffers == NULL && count > 0) return error_null(error, "`buffers`");
    if (count >= STEP_ACCESS_LIMIT) {
        return error_set(error, GPURT_ERROR_LIMIT, "a launch takes fewer than %d buffers",
                         STEP_ACCESS_LIMIT);
    }
    return check_buffer_list(buffers, count, "argument", error);
}

static void list_buffers(command *cmd, const gpurt_arg *buffers, size_t count, arena *overflow,
                         error_info *fault) {
    if (count > USUAL_BUFFERS && count < STEP_ACCESS_LIMIT) {
        cmd->bindings = arena_alloc(overflow, count, sizeof *cmd->bindings);
        cmd->as.external.addresses = arena_alloc(overflow, count, sizeof(void *));
        if (cmd->as.external.addresses == NULL) cmd->bindings = NULL;
        if (cmd->bindings == NULL) error_no_memory(fault);
    }
    if (cmd->bindings == NULL || count >= STEP_ACCESS_LIMIT) {
        command_refuse_args(cmd, buffers, count, fault);
    } else if (buffers != NULL) {
        command_bind_declared(cmd, buffers, count, ROLE_ARGUMENT);
    }
}

gpurt_status gpurt_launch_external(gpurt_stream *stream, const gpurt_external_desc *given,
                                   const gpurt_arg *buffers, size_t buffer_count) {
    gpurt_external_desc desc;
    error_info error = {0};
    if (sized_read(&desc, sizeof desc, given, "gpurt_external_desc", &error) == GPURT_OK) {
        if (given == NULL) {
            error_null(&error, "`desc`");
        } else {
            check_external(&desc, buffers, buffer_count, &error);
        }
    }
    binding bindings[USUAL_BUFFERS];
    void *addresses[USUAL_BUFFERS];
    arena overflow = {0};
    command cmd;
    command_init(&cmd, &external_type, desc.name != NULL ? desc.name : "external", bindings);
    cmd.as.external.desc = &desc;
    cmd.as.external.addresses = addresses;
    cmd.work.kind = WORK_EXTERNAL;

    gpurt_client *client = command_enter(&cmd, stream, &error);
    list_buffers(&cmd, buffers, buffer_count, &overflow, &error);
    if (client != NULL) {
        cmd.reach = UINT64_C(1) << cmd.device;
        if (client->devices[cmd.device].backend->info.backend == GPURT_BACKEND_HOST)
            cmd.place = ON_CALLER;
    }
    gpurt_status status = command_call(client, stream, &cmd, &error);
    arena_free(&overflow);
    if (desc.release != NULL) desc.release(desc.user);
    return status;
}
