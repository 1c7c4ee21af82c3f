/* Whether a kernel keeps state in its module. */
#ifndef GPURT_PTX_VARIABLES_H
#define GPURT_PTX_VARIABLES_H

#include "ptx/signature.h"

/* PTX_USE_LOAD if it may name a `__constant__` variable, and PTX_USE_STORE as well if a
 * `__device__` one. The compiler's own strings and tables do not count. */
uint32_t ptx_variable_use(const ptx_module *module, const ptx_function *kernel);

#endif
