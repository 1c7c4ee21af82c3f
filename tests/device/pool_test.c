#include "device/pool.h"

#include "support/runner.h"

#define MIB ((size_t)1 << 20)
enum { HORIZON = 100, BASE = 1 << 24 };

static pool_block *take_or_grow(pool *pool, size_t size, uintptr_t *next_address) {
    pool_block *block = pool_take(pool, size);
    if (block != NULL) return block;
    size_t segment_size = pool_segment_size(pool, size);
    block = pool_grow(pool, *next_address, segment_size, size);
    *next_address += segment_size;
    assert_non_null(block);
    return block;
}

/* Returns how many blocks the segments were in. */
static size_t release(pool *pool) {
    list_link segments;
    list_init(&segments);
    pool_detach(pool, false, &segments);
    assert_true(list_is_empty(&pool->segments));
    size_t blocks = 0;
    for (list_link *link = segments.next, *next; link != &segments; link = next) {
        next = link->next;
        pool_segment *segment = CONTAINER_OF(link, pool_segment, link);
        for (const pool_block *block = segment->first; block != NULL; block = block->above)
            blocks++;
        pool_segment_destroy(segment);
    }
    pool_destroy(pool);
    return blocks;
}

TEST(blocks_never_overlap_and_join_again_when_freed) {
    pool pool;
    pool_init(&pool, 0);
    uintptr_t next_address = BASE;
    pool_block *live[64] = {0};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        pool_block **slot = &live[(size_t)rand_r(&seed) % COUNT_OF(live)];
        if (*slot != NULL) pool_give(&pool, *slot, POINT_NONE, HORIZON);
        size_t size = pool_round(1 + ((size_t)rand_r(&seed) % (8 * MIB) >> rand_r(&seed) % 16));
        const pool_block *taken = *slot = take_or_grow(&pool, size, &next_address);
        assert_int_equal(taken->size, size);
        for (size_t i = 0; i < COUNT_OF(live); i++) {
            if (live[i] == NULL || live[i] == taken) continue;
            assert_true(live[i]->address >= taken->address + size ||
                        live[i]->address + live[i]->size <= taken->address);
        }
    }
    for (size_t i = 0; i < COUNT_OF(live); i++) pool_give(&pool, live[i], POINT_NONE, HORIZON);
    size_t segments = 0;
    LIST_EACH(link, &pool.segments) segments++;
    assert_int_equal(release(&pool), segments);
}

TEST(a_block_remembers_the_work_that_still_uses_it) {
    pool pool;
    pool_init(&pool, 0);
    uintptr_t next_address = BASE;
    pool_block *low = take_or_grow(&pool, MIB, &next_address);
    pool_block *high = take_or_grow(&pool, MIB, &next_address);
    pool_give(&pool, low, point_at(1, HORIZON + 5), HORIZON);
    pool_give(&pool, high, point_at(2, HORIZON + 1), HORIZON);
    assert_null(pool_take(&pool, 2 * MIB));

    high = pool_take(&pool, MIB);
    assert_int_equal(high->address, BASE + MIB);
    assert_int_equal(high->pending, point_at(2, HORIZON + 1));
    pool_give(&pool, high, point_at(1, HORIZON + 3), HORIZON);
    pool_block *whole = pool_take(&pool, 2 * MIB);
    assert_non_null(whole);
    assert_int_equal(whole->pending, point_at(1, HORIZON + 5));
    pool_give(&pool, whole, POINT_NONE, HORIZON);
    release(&pool);
}

TEST(a_small_block_does_not_tie_up_a_large_segment) {
    pool pool;
    pool_init(&pool, 0);
    uintptr_t next_address = BASE;
    pool_give(&pool, take_or_grow(&pool, 510 * MIB, &next_address), POINT_NONE, HORIZON);
    assert_null(pool_take(&pool, POOL_GRANULE));
    pool_block *again = pool_take(&pool, 510 * MIB);
    assert_non_null(again);
    pool_give(&pool, again, POINT_NONE, HORIZON);
    release(&pool);
}
