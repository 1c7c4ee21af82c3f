/* The memory of a module's global and constant variables. */
#ifndef GPURT_NATIVE_VARIABLES_H
#define GPURT_NATIVE_VARIABLES_H

#include "ptx/module.h"

/* Starts as {0}. */
typedef struct variables {
    uint8_t *memory;
    size_t size;
    size_t constant_bytes; /* The constants come first. */
    uint64_t *offsets;     /* For each variable of the module; they depend on nothing else. */
    uint32_t *placed;      /* The indices of those that have memory, by offset. */
    uint32_t placed_count;
} variables;

/* Destroy `out` whatever the status. */
gpurt_status variables_create(const ptx_module *module, variables *out, error_info *error);
void variables_destroy(variables *variables);

/* The index of the last variable that starts at or before an address in their memory, or else
 * PTX_NONE. */
uint32_t variables_find(const variables *variables, uint64_t address);

#endif
