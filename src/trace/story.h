/* Lays one client's commands out on a chart, in the order of their registration, and joins them by
 * arrows. It remembers where the latest ones lie, in tables of a fixed size. Pure data. */
#ifndef GPURT_TRACE_STORY_H
#define GPURT_TRACE_STORY_H

#include "taint/failure.h"
#include "trace/chart.h"

enum {
    STORY_COMMANDS = 1 << 14, /* How far back an arrow for a wait reaches, */
    STORY_FAILURES = 1 << 12, /* and one for taint, counting only what failed or passed it on. */
    STORY_TRACKS = 1 << 10,
    SCENE_WAITS = 16,
};

typedef enum scene_timing {
    SCENE_AT_CALL,  /* It had no place in a queue: a mark at `began`. */
    SCENE_IN_ORDER, /* It had one, but was not timed: a mark after `began` and all it waited for. */
    SCENE_TIMED,    /* It ran for this long, after those. */
    SCENE_EXACT,    /* Just there, as it may lie within another slice. */
} scene_timing;

/* One command, and what came of it. */
typedef struct scene {
    uint64_t sequence; /* 0 if no other command can refer to it. */
    const char *category, *prefix, *name;
    const text_buffer *details;
    chart_place place;
    scene_timing timing;
    failure_origin cause; /* Of the failure that it met or began, if any. */
    bool is_root;         /* It began it. */
    uint32_t wait_count;
    uint64_t waits[SCENE_WAITS];
} scene;

typedef struct story_spot {
    uint64_t key;
    chart_place place;
} story_spot;

typedef struct track_ends {
    uint32_t id;
    uint64_t work, marks, claims; /* Of what was drawn in order; at its call; for a thread. */
} track_ends;

/* Starts as zeros, but for its chart. */
typedef struct story {
    chart chart;
    story_spot commands[STORY_COMMANDS];
    story_spot failures[STORY_FAILURES];
    uint64_t failure_count;
    track_ends tracks[STORY_TRACKS];
} story;

void story_add(story *self, const scene *next);
/* Notes where a root failure was drawn, for arrows that have no command to start from. */
void story_note_root(story *self, uint64_t id, chart_place place);
/* For work that a calling thread did: false if another's was still on that track by then. */
bool story_claim(story *self, chart_place place);

#endif
