/* The scalar form: C in which each PTX function runs one thread, up to its next request. */
#ifndef GPURT_NATIVE_SCALAR_H
#define GPURT_NATIVE_SCALAR_H

#include "base/text.h"
#include "native/program.h"

/* Adds the definition of a native_code named `kernel_<number>`, which needs the files of runtime/
 * before it. If memory runs out, `out` has failed. */
void scalar_write(const program *program, uint32_t number, text_buffer *out);

#endif
