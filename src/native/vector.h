/* The vector form: C that runs a block as gangs of 16 or 32 lanes. */
#ifndef GPURT_NATIVE_VECTOR_H
#define GPURT_NATIVE_VECTOR_H

#include "native/native.h"
#include "native/scalar.h"

/* Adds `vector_<number>`, a native_vector_code, and returns what the scalar form needs, which lasts
 * as long as the program. NULL if the kernel gets no vector form, or if `out` has failed. */
const handover *vector_write(program *program, uint32_t number, native_form form, text_buffer *out);

#endif
