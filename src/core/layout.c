#include "core/layout.h"

#include <string.h>

#include "base/array.h"
#include "core/event.h"
#include "core/kernel.h"

/* Bytes of some space that a node uses. A space is a sheet of the ledger, or else a program, whose
 * one byte stands for all its variables: the ledger does not see those, and nodes that use them
 * would lose the order that their stream gave them. */
typedef struct extent {
    uintptr_t space;
    size_t begin, end;
    uint32_t mode;
    allocation *target; /* NULL for a program. */
} extent;

/* The bytes from one end of an extent to the next such end. */
typedef struct piece {
    uintptr_t space;
    size_t begin;
    uint32_t writer, readers; /* A backend node; the head of a list in `readers`. */
    uint32_t net_mode;
    allocation *target;
} piece;

typedef struct reader {
    uint32_t work, next;
} reader;

/* One captured stream. Its nodes are not ordered among themselves, except by data and by these. */
typedef struct track {
    uint32_t gate; /* What all its later nodes wait for. */
    uint32_t last_record;
    uint32_t open_from; /* Its nodes from this one on have not been through a record. */
    bool is_needed;
} track;

typedef struct builder {
    node *const *nodes;
    size_t count;
    arena *storage, scratch;
    layout *out;
    bool failed;

    piece *pieces;
    size_t piece_count, piece_capacity;
    reader *readers;
    size_t reader_count, reader_capacity;
    track *tracks;
    bool *is_needed;
    uint32_t *stands_for; /* For each node: the backend node that is over when it is. */
    uint32_t *after, after_count, *listed_for; /* The edges into the backend node being made. */
} builder;

static void visit_extents(builder *self, const node *recorded, void (*visit)(builder *, extent)) {
    for (size_t i = 0; i < recorded->access_count; i++) {
        const buffer_access *access = &recorded->accesses[i];
        allocation *target = allocation_of(access);
        /* A whole replay heals its net writes, and a launch of no threads must not. So its outputs
         * count as read: if they are tainted, the nodes go one by one. */
        bool is_empty = recorded->command.step_kind == STEP_EMPTY;
        uint32_t mode = access->mode & (ACCESS_READ | ACCESS_WRITE);
        if (mode == 0) continue;
        visit(self, (extent){(uintptr_t)access->buffer->sheet, access->begin, access->end,
                             is_empty ? mode | ACCESS_READ : mode, target});
        if (target->is_variable) visit(self, (extent){(uintptr_t)target->owner, 0, 1, mode, NULL});
    }
    if (recorded->kind == NODE_COMMAND && recorded->command.work.kind == WORK_LAUNCH) {
        const command *cmd = &recorded->command;
        uint32_t mode = cmd->as.launch.loaded->variable_mode;
        if (mode != 0)
            visit(self, (extent){(uintptr_t)cmd->as.launch.kernel->program, 0, 1, mode, NULL});
    }
}

/* ---- Pieces */

static int compare_pieces(const void *left, const void *right) {
    const piece *a = left, *b = right;
    if (a->space != b->space) return a->space < b->space ? -1 : 1;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static void add_ends(builder *self, extent used) {
    if (!ARRAY_RESERVE(self->pieces, self->piece_capacity, self->piece_count + 2)) {
        self->failed = true;
        return;
    }
    self->pieces[self->piece_count++] = (piece){used.space, used.begin, NO_NODE, NO_NODE, 0, NULL};
    self->pieces[self->piece_count++] = (piece){used.space, used.end, NO_NODE, NO_NODE, 0, NULL};
}

static void cut_pieces(builder *self) {
    for (size_t i = 0; i < self->count; i++) visit_extents(self, self->nodes[i], add_ends);
    if (self->piece_count == 0) return;
    qsort(self->pieces, self->piece_count, sizeof(piece), compare_pieces);
    size_t kept = 1;
    for (size_t i = 1; i < self->piece_count; i++) {
        if (compare_pieces(&self->pieces[kept - 1], &self->pieces[i]) != 0) {
            self->pieces[kept++] = self->pieces[i];
        }
    }
    self->piece_count = kept;
}

static piece *first_piece(const builder *self, extent used) {
    piece key = {.space = used.space, .begin = used.begin};
    return bsearch(&key, self->pieces, self->piece_count, sizeof key, compare_pieces);
}

/* ---- Edges */

static void add_edge(builder *self, uint32_t from) {
    uint32_t to = self->out->work_count;
    if (from == NO_NODE || from == to || self->listed_for[from] == to + 1) return;
    self->listed_for[from] = to + 1;
    self->after[self->after_count++] = from;
}

static void add_reader(builder *self, piece *bytes) {
    if (!ARRAY_RESERVE(self->readers, self->reader_capacity, self->reader_count + 1)) {
        self->failed = true;
        return;
    }
    self->readers[self->reader_count] = (reader){self->out->work_count, bytes->readers};
    bytes->readers = (uint32_t)self->reader_count++;
}

static void add_conflicts(builder *self, extent used) {
    for (piece *bytes = first_piece(self, used); bytes->begin < used.end; bytes++) {
        if (!(used.mode & ACCESS_WRITE) || bytes->readers == NO_NODE) add_edge(self, bytes->writer);
        if (!(used.mode & ACCESS_WRITE)) {
            add_reader(self, bytes);
            continue;
        }
        for (uint32_t i = bytes->readers; i != NO_NODE; i = self->readers[i].next) {
            add_edge(self, self->readers[i].work);
        }
        bytes->writer = self->out->work_count;
        bytes->readers = NO_NODE;
    }
}

/* Makes a backend node from the edges listed, and returns it. One that would do nothing but
 * pass on a single edge is left out, and that edge is returned. */
static uint32_t add_work(builder *self, size_t index, work what) {
    uint32_t count = self->after_count;
    self->after_count = 0;
    if (what.kind == WORK_NONE && count <= 1) {
        if (count == 0) return NO_NODE;
        self->listed_for[self->after[0]] = 0;
        return self->after[0];
    }
    const uint32_t *after = arena_copy(self->storage, self->after, count, sizeof *after);
    self->failed = self->failed || after == NULL;
    self->out->work[self->out->work_count] = (work_node){what, after, count};
    return self->out->work_of[index] = self->out->work_count++;
}

static device_timer *timer_of(const node *recorded) {
    const gpurt_event *event =
        recorded->kind == NODE_RECORD ? (const gpurt_event *)recorded->subject : NULL;
    return event != NULL ? event->timers[recorded->device] : NULL;
}

/* A timed record is a barrier in its stream, so that two of them enclose the work between. */
static uint32_t add_record(builder *self, size_t index, track *own) {
    const node *record = self->nodes[index];
    add_edge(self, own->last_record);
    for (size_t i = own->open_from; i < index; i++) {
        if (self->nodes[i]->track == record->track) add_edge(self, self->stands_for[i]);
    }
    device_timer *timer = timer_of(record);
    own->last_record = add_work(
        self, index, (work){timer != NULL ? WORK_TIMESTAMP : WORK_NONE, .as.timer = timer});
    own->open_from = (uint32_t)index + 1;
    if (timer != NULL) own->gate = own->last_record;
    return own->last_record;
}

static uint32_t add_node(builder *self, size_t index) {
    const node *recorded = self->nodes[index];
    track *own = &self->tracks[recorded->track];
    if (recorded->kind == NODE_RECORD) return add_record(self, index, own);
    add_edge(self, own->gate);
    if (recorded->kind == NODE_WAIT) {
        add_edge(self, self->stands_for[recorded->source]);
        return own->gate = add_work(self, index, (work){.kind = WORK_NONE});
    }
    visit_extents(self, recorded, add_conflicts);
    return add_work(self, index, recorded->command.work);
}

/* A wait matters only if work follows it, and a record only if such a wait is for it. */
static void find_needed(builder *self) {
    for (size_t i = self->count; i-- > 0;) {
        const node *recorded = self->nodes[i];
        track *own = &self->tracks[recorded->track];
        if (recorded->kind == NODE_COMMAND)
            self->is_needed[i] = recorded->command.place == ON_QUEUE;
        if (timer_of(recorded) != NULL) self->is_needed[i] = true;
        if (recorded->kind == NODE_WAIT && own->is_needed) {
            self->is_needed[i] = self->is_needed[recorded->source] = true;
        }
        own->is_needed = own->is_needed || self->is_needed[i];
    }
}

/* ---- Net reads and writes */

static void add_net_read(builder *self, extent used) {
    for (piece *bytes = first_piece(self, used); bytes->begin < used.end; bytes++) {
        if (bytes->net_mode == 0) bytes->net_mode = used.mode & ACCESS_READ;
        bytes->target = used.target;
    }
}

static void add_net_write(builder *self, extent used) {
    for (piece *bytes = first_piece(self, used); bytes->begin < used.end; bytes++) {
        bytes->net_mode |= used.mode & ACCESS_WRITE;
    }
}

static void list_net(builder *self) {
    layout *out = self->out;
    for (size_t i = 0; i + 1 < self->piece_count; i++) {
        const piece *bytes = &self->pieces[i];
        if (bytes->target == NULL) continue;
        size_t size = bytes[1].begin - bytes->begin;
        if (i > 0 && bytes[-1].target == bytes->target && bytes[-1].net_mode == bytes->net_mode) {
            out->net[out->net_count - 1].handle.size += size;
            continue;
        }
        gpurt_handle handle = {held_id_of(bytes->target), bytes->begin - bytes->target->buffer.base,
                               size};
        out->net[out->net_count++] =
            (binding){.handle = handle, .mode = (uint8_t)bytes->net_mode, .role = ROLE_HANDLE};
    }
}

static bool builder_allocate(builder *self, size_t track_count) {
    layout *out = self->out;
    *out = (layout){.work = arena_alloc(self->storage, self->count, sizeof *out->work),
                    .work_of = arena_alloc(self->storage, self->count, sizeof *out->work_of),
                    .net = arena_alloc(self->storage, self->piece_count, sizeof *out->net)};
    self->tracks = arena_alloc(&self->scratch, track_count, sizeof *self->tracks);
    self->is_needed = arena_alloc(&self->scratch, self->count, sizeof *self->is_needed);
    self->after = arena_alloc(&self->scratch, self->count, 3 * sizeof *self->after);
    if (self->failed || out->work == NULL || out->work_of == NULL || out->net == NULL ||
        self->tracks == NULL || self->is_needed == NULL || self->after == NULL) {
        return false;
    }
    self->listed_for = self->after + self->count;
    self->stands_for = self->listed_for + self->count;
    for (size_t i = 0; i < track_count; i++) self->tracks[i] = (track){NO_NODE, NO_NODE, 0, false};
    return true;
}

bool layout_nodes(node *const *nodes, size_t count, size_t track_count, arena *storage,
                  layout *out) {
    builder self = {.nodes = nodes, .count = count, .storage = storage, .out = out};
    cut_pieces(&self);
    self.failed = !builder_allocate(&self, track_count);
    if (!self.failed) {
        find_needed(&self);
        for (size_t i = 0; i < count; i++) {
            out->work_of[i] = NO_NODE;
            self.stands_for[i] = self.is_needed[i] ? add_node(&self, i) : NO_NODE;
            visit_extents(&self, nodes[i], add_net_read);
            visit_extents(&self, nodes[i], add_net_write);
        }
        list_net(&self);
    }
    free(self.pieces);
    free(self.readers);
    arena_free(&self.scratch);
    return !self.failed;
}

bool layout_same_shape(const layout *a, const layout *b, size_t node_count) {
    if (a->work_count != b->work_count ||
        memcmp(a->work_of, b->work_of, node_count * sizeof *a->work_of) != 0) {
        return false;
    }
    for (size_t i = 0; i < a->work_count; i++) {
        const work_node *left = &a->work[i], *right = &b->work[i];
        if (left->after_count != right->after_count ||
            memcmp(left->after, right->after, left->after_count * sizeof *left->after) != 0) {
            return false;
        }
    }
    return true;
}
