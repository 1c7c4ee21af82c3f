/* Which bytes a piece of work reads and writes, and whether it is in order: the tables of
 * docs/failures.md. Every byte of a program has an index, which wraps of one byte share. */
#ifndef GPURT_TESTS_MODEL_EFFECT_H
#define GPURT_TESTS_MODEL_EFFECT_H

#include "program.h"

enum { CELLS = MAX_BUFFERS * MAX_SIZE };

typedef struct span {
    unsigned begin, end;
} span;

/* A step, with what was settled when the call was made. A graph keeps these. */
typedef struct command {
    step step;
    bool freed[ROLES];
    uint32_t root; /* The failure that an UNTAINT names. */
} command;

typedef struct effect {
    span reads[ROLES], writes[ROLES]; /* By role, and empty where there is none. */
    gpurt_status refusal;
} effect;

/* The part of the operand that lies within its buffer. */
span span_of(const program *p, operand o);
bool spans_overlap(span a, span b);
bool overruns(const program *p, operand o);
effect effect_of(const program *p, const command *c);

#endif
