/* How a block's threads make up gangs, and how they pass from those to the scalar form. */
#include <string.h>

#include "native/worker.h"

/* A set of gangs is 64 bits. A gang costs about as much as a few threads on their own. */
enum { MAX_GANGS = 64, FEWEST_LANES_WORTH_IT = 6 };

static const native_vector_code *vector_of(const native_worker *worker) {
    return worker->launch->kernel->code->vector;
}

static native_gang *gang_at(const native_worker *worker, size_t index) {
    return (native_gang *)((uint8_t *)worker->block.gangs + index * vector_of(worker)->gang_bytes);
}

static uint32_t *parked_lanes(native_gang *gang) {
    return (uint32_t *)(gang + 1);
}

/* Each row of the block starts a new gang. */
uint32_t gangs_count(const native_worker *worker) {
    const native_vector_code *vector = vector_of(worker);
    bool is_requested = worker->launch->kernel->module->options.form == NATIVE_FORM_VECTOR;
    uint32_t threads = is_requested ? UINT32_MAX : worker->thread_count;
    if (vector == NULL || threads < FEWEST_LANES_WORTH_IT) return 0;
    native_dim3 size = worker->block.size;
    uint32_t rows = size.y * size.z, count = rows * ((size.x + vector->width - 1) / vector->width);
    bool are_warps = rows == 1 || size.x % NATIVE_WARP_SIZE == 0;
    if (count > MAX_GANGS || (vector->needs_warps && !are_warps)) return 0;
    return threads >= count * FEWEST_LANES_WORTH_IT ? count : 0;
}

void gangs_lay_out(native_worker *worker) {
    const native_vector_code *vector = vector_of(worker);
    native_dim3 position = {0}, size = worker->block.size;
    for (uint32_t i = 0, index = 0; i < worker->block.gang_count; i++) {
        uint32_t lanes = MIN(vector->width, size.x - position.x);
        native_gang *gang = gang_at(worker, i);
        *gang = (native_gang){position, index, .lanes = UINT32_MAX >> (NATIVE_WARP_SIZE - lanes)};
        memset(parked_lanes(gang), 0, vector->parking_count * sizeof(uint32_t));
        index += lanes;
        position.x += lanes - 1;
        step_position(&position, &size);
    }
}

static void hand_over(native_worker *worker, const native_gang *gang, uint32_t lanes,
                      uint32_t instruction) {
    EACH_LANE(lane, lanes) {
        native_thread *thread = &worker->threads[gang->index + lane];
        thread->gang = gang;
        thread->instruction = instruction;
        thread->now.resume = NATIVE_HANDED_OVER;
    }
}

static void retire(native_worker *worker, uint32_t thread) {
    warp *warp = &worker->warps[thread / NATIVE_WARP_SIZE];
    warp->ready = warp->live &= ~(1U << thread % NATIVE_WARP_SIZE);
    worker->live_warps -= warp->live == 0;
}

/* Threads that wait at the barrier arrive there once more. */
void gangs_hand_over(native_worker *worker) {
    const native_vector_code *vector = vector_of(worker);
    for (uint32_t i = 0; i < worker->block.gang_count; i++) {
        native_gang *gang = gang_at(worker, i);
        uint32_t waits = worker->block.gangs_at_barrier >> i & 1;
        hand_over(worker, gang, gang->active, gang->resume - waits);
        for (uint32_t slot = 0; slot < vector->parking_count; slot++) {
            hand_over(worker, gang, parked_lanes(gang)[slot], vector->parking[slot]);
            parked_lanes(gang)[slot] = 0;
        }
        EACH_LANE(lane, gang->lanes & ~gang->live) retire(worker, gang->index + lane);
    }
}
