#include "base/range_map.h"

#include <stdlib.h>
#include <string.h>

#include "support/runner.h"

enum { SIZE = 300, MANY = 20011 /* A prime, so that every stride visits every place. */ };

typedef struct painted {
    span range;
    int colour;
} painted;

/* Counts down to the one call that fails. */
static long calls_until_failure = -1;

void *real_malloc(size_t size) __asm__("__real_malloc");
void *scarce_malloc(size_t size) __asm__("__wrap_malloc");

void *scarce_malloc(size_t size) {
    return calls_until_failure-- == 0 ? NULL : real_malloc(size);
}

static bool copied(void *may_copy, span *copy) {
    (void)copy;
    return *(bool *)may_copy;
}

static void dropped(void *context, span *gone) {
    (void)context;
    (void)gone;
}

static const span_type painted_spans = {sizeof(painted), copied, dropped};

static void paint(range_map *map, size_t begin, size_t end, int colour) {
    assert_true(range_map_cut(map, begin, end, &painted_spans, &(bool){true}));
    span *first = range_map_find(map, begin);
    ((painted *)first)->colour = colour;
    while (first->end < end) range_map_absorb_next(map, first, &painted_spans, NULL);
}

TEST(a_range_map_agrees_with_a_byte_array) {
    painted first = {0};
    range_map map;
    range_map_init(&map, &first.range, SIZE);
    int colours[SIZE] = {0};
    unsigned seed = 1;
    for (int colour = 1; colour < 2000; colour++) {
        size_t begin = (size_t)rand_r(&seed) % SIZE, length = 1 + (size_t)rand_r(&seed) % 12;
        size_t end = MIN(begin + length, SIZE), spans = 0;
        paint(&map, begin, end, colour);
        for (size_t i = begin; i < end; i++) colours[i] = colour;

        for (size_t step = 0, i = 0; step < SIZE; step++, i = (i + 77) % SIZE) {
            assert_int_equal(((painted *)range_map_find(&map, i))->colour, colours[i]);
        }
        RANGE_MAP_EACH(range, &map, 0, SIZE) spans++;
        assert_int_equal(spans, map.count);
    }
    paint(&map, 0, SIZE, 0);
    assert_int_equal(map.count, 1);
    assert_ptr_equal(map.root, &first.range);
}

TEST(a_cut_that_fails_leaves_the_spans_whole) {
    painted first = {.colour = 7};
    range_map map;
    range_map_init(&map, &first.range, SIZE);
    assert_false(range_map_cut(&map, 10, 20, &painted_spans, &(bool){false}));
    assert_int_equal(map.count, 1);
    assert_int_equal(range_map_find(&map, 15)->end, SIZE);
}

static void assert_every_byte_finds_its_span(range_map *map) {
    size_t spans = 0, at = 0;
    RANGE_MAP_EACH(range, map, 0, MANY) {
        assert_int_equal(range->begin, at);
        for (; at < range->end; at++) {
            assert_ptr_equal(map->count > 1 ? range_map_search(map, at) : map->root, range);
        }
        spans++;
    }
    assert_int_equal(at, MANY);
    assert_int_equal(spans, map->count);
}

static bool cut_at(range_map *map, size_t at) {
    return range_map_cut(map, at, MANY, &painted_spans, &(bool){true});
}

TEST(many_spans_come_and_go_in_any_order_and_leave_no_memory) {
    static const size_t strides[] = {1, MANY - 1, 7919, 17};
    for (size_t order = 0; order < COUNT_OF(strides) * COUNT_OF(strides); order++) {
        painted first = {0};
        range_map map;
        range_map_init(&map, &first.range, MANY);
        for (size_t i = 1; i < MANY; i++) {
            size_t at = i * strides[order / COUNT_OF(strides)] % MANY;
            assert_true(cut_at(&map, at));
            assert_int_equal(map.root->begin, at);
        }
        for (size_t i = 1; i < MANY; i++) {
            if (i % 5000 == 1) assert_every_byte_finds_its_span(&map);
            size_t at = i * strides[order % COUNT_OF(strides)] % MANY;
            range_map_absorb_next(&map, range_map_find(&map, at - 1), &painted_spans, NULL);
        }
        assert_every_byte_finds_its_span(&map);
        assert_null(map.index);
    }
}

TEST(a_map_stays_whole_wherever_memory_runs_out) {
    painted first = {0};
    range_map map;
    range_map_init(&map, &first.range, MANY);
    for (size_t i = 1; i < MANY; i++) {
        for (long allowed = 0;; allowed++) {
            calls_until_failure = allowed;
            if (cut_at(&map, i * 7919 % MANY)) break;
            assert_int_equal(map.count, i);
        }
        calls_until_failure = -1;
    }
    assert_int_equal(map.count, MANY);
    assert_every_byte_finds_its_span(&map);

    range_map_clear(&map, &painted_spans, NULL);
    assert_int_equal(first.range.end, MANY);
    assert_int_equal(map.count, 1);
    assert_null(map.index);
}
