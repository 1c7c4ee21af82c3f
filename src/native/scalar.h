/* The scalar form: C that runs one thread at a time, from one request to the next. */
#ifndef GPURT_NATIVE_SCALAR_H
#define GPURT_NATIVE_SCALAR_H

#include "base/text.h"
#include "native/program.h"

/* What it takes to go on with a thread that began in the vector form. */
typedef struct handover {
    bool *entries; /* For each instruction: whether a thread may be handed over there. */
    /* For each register: NULL, or its value in terms of `gang`, `lane` and `thread`. */
    const char **registers;
} handover;

/* Adds `kernel_<number>`, a native_code. It needs runtime/ before it, and with a `handover` the
 * kernel's vector form. */
void scalar_write(const program *program, uint32_t number, const handover *handover,
                  text_buffer *out);

#endif
