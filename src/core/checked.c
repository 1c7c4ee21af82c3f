#include "core/checked.h"

#include <string.h>

#include "core/admit.h"
#include "core/kernel.h"
#include "core/late.h"
#include "core/progress.h"
#include "taint/message.h"

typedef struct checked_command {
    command command;
    const command_type *plain_type;
    buffer_access *accesses; /* One for each binding, and held. */
    uint8_t **shadows;       /* For a host kernel: those of each binding's bytes. */
    arena storage;
} checked_command;

static size_t size_of(const buffer_access *access) {
    return access->end - access->begin;
}

/* ---- Without a shadow */

/* A GPU does not tell which bytes a kernel loads, so it needs all those of an input that it may
 * load from. What it loads from an OUT argument is taken to be its own. */
static bool needs_its_bytes(const command *cmd, const binding *bound) {
    if (!(bound->mode & ACCESS_READ) || (bound->mode & ACCESS_READ_OUT)) return false;
    if (cmd->work.kind != WORK_LAUNCH || bound->role != ROLE_ARGUMENT) return true;
    const ptx_param *param = &cmd->as.launch.loaded->signature.params[bound->index];
    return param->use & (PTX_USE_LOAD | PTX_USE_ESCAPES);
}

static void check_inputs(const checked_command *self, error_info *fault) {
    const command *cmd = &self->command;
    for (size_t i = 0; i < cmd->count && fault->status == GPURT_OK; i++) {
        if (!needs_its_bytes(cmd, &cmd->bindings[i])) continue;
        finding found = ledger_find_unwritten(&self->accesses[i], 1);
        if (found.carried == NULL) continue;
        const ledger_buffer *buffer = found.access->buffer;
        text_buffer text = {0};
        text_printf(&text, "`%s` needs bytes %zu..%zu of ", cmd->name, found.begin - buffer->base,
                    found.end - buffer->base);
        buffer_describe(&text, buffer);
        text_add(&text, ", which nothing has written");
        *fault = (error_info){GPURT_TAINTED, text_finish(&text)};
    }
}

/* ---- With one */

/* The hull of all the accesses that overlap this one, directly or through others. */
static buffer_access hull_of(const checked_command *self, size_t index) {
    buffer_access hull = self->accesses[index];
    for (size_t size = 0; size != size_of(&hull);) {
        size = size_of(&hull);
        for (const buffer_access *other = self->accesses;
             other < self->accesses + self->command.count; other++) {
            if (!accesses_overlap(&hull, other)) continue;
            hull.begin = MIN(hull.begin, other->begin);
            hull.end = MAX(hull.end, other->end);
        }
    }
    return hull;
}

/* Bindings that overlap share their shadow. It starts as NATIVE_BYTE_UNWRITTEN. */
static bool allocate_shadows(checked_command *self) {
    size_t count = self->command.count;
    self->shadows = arena_alloc(&self->storage, count, sizeof *self->shadows);
    for (size_t i = 0; self->shadows != NULL && i < count; i++) {
        if (self->shadows[i] != NULL) continue;
        buffer_access hull = hull_of(self, i);
        uint8_t *shadow = arena_alloc(&self->storage, size_of(&hull), 1);
        if (shadow == NULL) return false;
        for (size_t j = i; j < count; j++) {
            if (accesses_overlap(&hull, &self->accesses[j]))
                self->shadows[j] = shadow + (self->accesses[j].begin - hull.begin);
        }
    }
    return self->shadows != NULL;
}

/* Only inputs have bytes that may be loaded, so an output is read back or not at all. */
static void shade_input(buffer_access rest, uint8_t *shadow) {
    size_t first = rest.begin;
    while (rest.begin < rest.end) {
        finding hole = ledger_find_unwritten(&rest, 1);
        size_t valid_end = hole.carried != NULL ? hole.begin : rest.end;
        memset(shadow + (rest.begin - first), NATIVE_BYTE_VALID, valid_end - rest.begin);
        rest.begin = hole.carried != NULL ? hole.end : rest.end;
    }
}

static void bind_with_shadows(command *cmd) {
    const checked_command *self = CONTAINER_OF(cmd, checked_command, command);
    self->plain_type->bind(cmd);
    for (size_t i = 0; i < cmd->work.as.launch.region_count; i++) {
        cmd->as.launch.regions[i].shadow = self->shadows[i];
    }
}

static bool is_declared_whole(const command *cmd, const binding *bound) {
    if (bound->role == ROLE_GRID) return false;
    const gpurt_arg *args =
        bound->role == ROLE_INDIRECT ? cmd->as.launch.desc->indirect : cmd->as.launch.args;
    return declared_mode(args[bound->index].kind) == ACCESS_WRITE;
}

static failure *describe_hole(gpurt_client *client, const command *cmd, const binding *bound,
                              size_t begin, size_t end, error_info *hole) {
    error_format(hole, GPURT_ERROR_FAULT,
                 "it left bytes %zu..%zu of %s %u unwritten, though that is declared to be "
                 "overwritten: slice it to what the kernel writes, or declare it INOUT",
                 begin, end, bound->role == ROLE_INDIRECT ? "indirect buffer" : "argument",
                 bound->index);
    return client_new_failure(client, cmd->name, hole);
}

/* With the client's lock. One root failure, `*root`, serves for all the holes of a launch. */
static void apply_shadow(gpurt_client *client, const checked_command *self, size_t index,
                         failure **root, error_info *hole) {
    const command *cmd = &self->command;
    const buffer_access *access = &self->accesses[index];
    const uint8_t *shadow = self->shadows[index];
    bool must_be_whole = is_declared_whole(cmd, &cmd->bindings[index]);
    for (size_t begin = 0, end = 0; begin < size_of(access); begin = end) {
        bool is_stored = shadow[begin] == NATIVE_BYTE_STORED;
        while (end < size_of(access) && (shadow[end] == NATIVE_BYTE_STORED) == is_stored) end++;
        buffer_access run = {access->buffer, access->begin + begin, access->begin + end,
                             ACCESS_READ};
        if (is_stored) ledger_note_written(&run);
        /* Bytes that are tainted now are so because the kernel faulted. */
        if (is_stored || !must_be_whole || ledger_find(VIEW_NOW, &run, 1).carried != NULL) continue;
        if (*root == NULL)
            *root = describe_hole(client, cmd, &cmd->bindings[index], begin, end, hole);
        client_make_room(client, 1);
        command_note(client, "a check", run, failure_retain(*root));
    }
}

static void apply_shadows(gpurt_client *client, const checked_command *self) {
    failure *root = NULL;
    error_info hole = {0};
    client_lock(client);
    for (size_t i = 0; i < self->command.count; i++) apply_shadow(client, self, i, &root, &hole);
    uint64_t id = root != NULL ? root->root->id : 0;
    failure_release(root);
    client_unlock(client);
    if (id == 0) return;
    error_prefix(&hole, "launch of `%s`: ", self->command.name);
    client_notify(client, id, error_text(&hole));
    error_clear(&hole);
}

static gpurt_status run_shadowed(gpurt_client *client, gpurt_stream *stream, checked_command *self,
                                 error_info *error) {
    command *cmd = &self->command;
    if (allocate_shadows(self)) {
        client_lock(client);
        for (size_t i = 0; i < cmd->count; i++) {
            if (self->accesses[i].mode & ACCESS_READ)
                shade_input(self->accesses[i], self->shadows[i]);
        }
        client_unlock(client);
    } else {
        error_no_memory(error);
    }
    command_type shadowed_type = *self->plain_type;
    shadowed_type.bind = bind_with_shadows;
    cmd->type = &shadowed_type;
    gpurt_status status = command_dispatch(client, stream, cmd, error);
    cmd->type = self->plain_type;
    if (status != GPURT_OK) return status;

    client_lock(client);
    point launched = stream->last;
    client_unlock(client);
    client_await(client, launched, DEADLINE_NEVER, error);
    apply_shadows(client, self);
    return GPURT_OK;
}

/* ---- Either way */

static gpurt_status run_unshadowed(gpurt_client *client, gpurt_stream *stream,
                                   checked_command *self, error_info *error) {
    command *cmd = &self->command;
    client_lock(client);
    if (cmd->place != NOWHERE) check_inputs(self, error);
    client_unlock(client);
    gpurt_status status = command_dispatch(client, stream, cmd, error);
    client_lock(client);
    for (size_t i = 0; status == GPURT_OK && cmd->step_kind == STEP_WORK && i < cmd->count; i++) {
        if (self->accesses[i].mode & ACCESS_WRITE) ledger_note_written(&self->accesses[i]);
    }
    client_unlock(client);
    return status;
}

/* False if some binding is no use: the command will not run. */
static bool hold_buffers(gpurt_client *client, checked_command *self, error_info *fault) {
    command *cmd = &self->command;
    self->accesses = arena_alloc(&self->storage, cmd->count, sizeof *self->accesses);
    if (self->accesses == NULL) {
        error_no_memory(fault);
        return false;
    }
    client_lock(client);
    command_resolve(client, cmd, self->accesses, fault);
    bool is_usable =
        fault->status == GPURT_OK && ledger_find_doom(self->accesses, cmd->count).carried == NULL;
    for (size_t i = 0; is_usable && i < cmd->count; i++) allocation_of(&self->accesses[i])->holds++;
    client_unlock(client);
    return is_usable;
}

gpurt_status checked_dispatch(gpurt_client *client, gpurt_stream *stream, command *cmd,
                              error_info *error) {
    checked_command self = {.command = *cmd, .plain_type = cmd->type};
    gpurt_status status;
    lock_take(&client->checked_lock);
    if (hold_buffers(client, &self, error)) {
        bool is_host_kernel = cmd->work.kind == WORK_LAUNCH && cmd->place == ON_QUEUE &&
                              cmd->as.launch.regions != NULL;
        status = is_host_kernel ? run_shadowed(client, stream, &self, error)
                                : run_unshadowed(client, stream, &self, error);
        client_lock(client);
        for (size_t i = 0; i < cmd->count; i++)
            allocation_drop(client, allocation_of(&self.accesses[i]));
        client_unlock(client);
    } else {
        status = command_dispatch(client, stream, cmd, error);
    }
    lock_drop(&client->checked_lock);
    arena_free(&self.storage);
    return status;
}
