#include "base/range_map.h"

#include <stdlib.h>
#include <string.h>

#include "support/runner.h"

enum { SIZE = 300 };

typedef struct painted {
    span range;
    int colour;
} painted;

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
