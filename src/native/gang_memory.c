/* A gang's accesses that its code cannot make in place: with lanes that are scattered, with some
 * that must not store, or with inactive ones that are out of bounds. Faults are left to the scalar
 * form, so that both report the same one. */
#include <string.h>

#include "native/worker.h"

typedef struct request {
    native_worker *worker;
    const native_gang_access *access;
    const native_gang *gang;
    uint32_t lanes;
    uint64_t base;
} request;

static ALWAYS_INLINE uint64_t address_of(request r, uint32_t base_bytes, uint32_t lane) {
    uint64_t base = base_bytes == 0   ? r.base + (uint64_t)r.access->stride * lane
                    : base_bytes == 4 ? ((const uint32_t *)(uintptr_t)r.base)[lane]
                                      : ((const uint64_t *)(uintptr_t)r.base)[lane];
    return (base + r.access->offset) & (has_window(r.access->site.space) ? UINT64_MAX : UINT32_MAX);
}

/* For local memory it is the first lane's. */
static native_window last_window(request r) {
    const native_worker *worker = r.worker;
    native_site site = r.access->site;
    if (has_window(site.space)) return worker->block.windows[site.window];
    if (site.space == PTX_SHARED) {
        return (native_window){0, worker->block.shared_bytes >> site.size_log2,
                               (uintptr_t)worker->block.shared};
    }
    return (native_window){0,
                           worker->launch->kernel->code->functions->local_bytes >> site.size_log2,
                           (uintptr_t)worker->locals + r.gang->index * worker->local_stride};
}

static ALWAYS_INLINE bool holds(native_window window, uint64_t address, uint32_t size_log2,
                                uint64_t bytes) {
    uint64_t offset = address - window.start, room = window.count << size_log2;
    return (offset & ((1U << size_log2) - 1)) == 0 && offset < room && bytes <= room - offset;
}

/* NULL if there are no such bytes. It moves the window if it must. */
static ALWAYS_INLINE uint8_t *find(request r, native_window *window, uint64_t address,
                                   uint64_t bytes) {
    native_site site = r.access->site;
    if (UNLIKELY(!holds(*window, address, site.size_log2, bytes))) {
        if (has_window(site.space)) *window = memory_find(r.worker, address, site);
        if (!holds(*window, address, site.size_log2, bytes)) return NULL;
    }
    return (uint8_t *)(uintptr_t)(window->memory + (address - window->start));
}

static ALWAYS_INLINE bool locate_each(request r, uint32_t base_bytes) {
    const native_gang_access access = *r.access;
    native_window window = last_window(r);
    size_t apart = access.site.space == PTX_LOCAL ? r.worker->local_stride : 0;
    r.access = &access;
    EACH_LANE(lane, r.lanes) {
        uint8_t *place = find(r, &window, address_of(r, base_bytes, lane), access.extent);
        if (place == NULL) return false;
        r.worker->block.places[lane] = place + lane * apart;
    }
    return true;
}

bool gang_locate(native_block *block, const native_gang_access *access, const native_gang *gang,
                 uint32_t lanes, uint64_t base) {
    request r = {worker_of(block), access, gang, lanes, base};
    return access->base_bytes == 0   ? locate_each(r, 0)
           : access->base_bytes == 4 ? locate_each(r, 4)
                                     : locate_each(r, 8);
}

static ALWAYS_INLINE void copy(uint8_t *place, uint8_t *staged, size_t size, bool is_store) {
    memcpy(is_store ? place : staged, is_store ? staged : place, size);
}

/* Most partial accesses are by a run of lanes in a row, and take one check and one copy. */
static ALWAYS_INLINE bool copy_at_once(request r, bool is_store) {
    const native_gang_access *access = r.access;
    if (access->base_bytes != 0 || access->step != access->stride || access->step < 0 ||
        access->site.space == PTX_LOCAL) {
        return false;
    }
    uint32_t first = (uint32_t)__builtin_ctz(r.lanes), last = 31 - (uint32_t)__builtin_clz(r.lanes);
    uint32_t run = r.lanes >> first, step = (uint32_t)access->step;
    if (is_store && (step != access->extent || (run & (run + 1)) != 0)) return false;
    native_window window = last_window(r);
    size_t bytes = (last - first) * step + access->extent;
    uint8_t *place = find(r, &window, address_of(r, 0, first), bytes);
    if (place == NULL) return false;
    copy(place, r.worker->block.staging + access->staged + (size_t)first * step, bytes, is_store);
    return true;
}

static ALWAYS_INLINE void copy_each(request r, size_t size, bool is_store) {
    uint8_t *staged = r.worker->block.staging + r.access->staged;
    int64_t step = r.access->step;
    EACH_LANE(lane, r.lanes)
    copy(r.worker->block.places[lane], staged + step * lane, size, is_store);
}

static ALWAYS_INLINE bool transfer(request r, bool is_store) {
    if (copy_at_once(r, is_store)) return true;
    if (!gang_locate(&r.worker->block, r.access, r.gang, r.lanes, r.base)) return false;
    switch (r.access->extent) {
    case 1: copy_each(r, 1, is_store); break;
    case 2: copy_each(r, 2, is_store); break;
    case 4: copy_each(r, 4, is_store); break;
    case 8: copy_each(r, 8, is_store); break;
    case 16: copy_each(r, 16, is_store); break;
    default: copy_each(r, r.access->extent, is_store);
    }
    return true;
}

bool gang_gather(native_block *block, const native_gang_access *access, const native_gang *gang,
                 uint32_t lanes, uint64_t base) {
    return transfer((request){worker_of(block), access, gang, lanes, base}, false);
}

bool gang_scatter(native_block *block, const native_gang_access *access, const native_gang *gang,
                  uint32_t lanes, uint64_t base) {
    return transfer((request){worker_of(block), access, gang, lanes, base}, true);
}
