#include "native/variables.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "native/program.h"

/* Between variables, so that an overrun meets no neighbour. */
enum { GAP_BYTES = 256 };

static void place(const ptx_module *module, ptx_space space, variables *out) {
    for (uint32_t i = 0; i < module->variable_count; i++) {
        const ptx_variable *variable = &module->variables[i];
        if (variable->space != space) continue;
        out->offsets[i] = align_up(out->size, MAX(variable->align, GAP_BYTES));
        out->size = out->offsets[i] + variable->size + GAP_BYTES;
        out->placed[out->placed_count++] = i;
    }
}

static void initialise(const variables *variables, const ptx_variable *variable, uint8_t *bytes) {
    if (variable->initial_size > 0) memcpy(bytes, variable->initial, variable->initial_size);
    for (uint32_t i = 0; i < variable->relocation_count; i++) {
        const ptx_relocation *relocation = &variable->relocations[i];
        const ptx_operand *target = &relocation->target;
        uint64_t address = NATIVE_FUNCTION_BASE + target->index;
        if (target->kind == PTX_OPERAND_VARIABLE) {
            address =
                (uintptr_t)variables->memory + variables->offsets[target->index] + target->value;
        }
        if (relocation->byte < 0) {
            memcpy(bytes + relocation->offset, &address, sizeof address);
        } else {
            bytes[relocation->offset] = (uint8_t)(address >> 8 * relocation->byte);
        }
    }
}

gpurt_status variables_create(const ptx_module *module, variables *out, error_info *error) {
    out->offsets = calloc(module->variable_count + 1, sizeof *out->offsets);
    out->placed = calloc(module->variable_count + 1, sizeof *out->placed);
    if (out->offsets == NULL || out->placed == NULL) return error_no_memory(error);
    place(module, PTX_CONST, out);
    out->constant_bytes = out->size;
    place(module, PTX_GLOBAL, out);
    if (out->size == 0) return GPURT_OK;

    void *memory =
        mmap(NULL, out->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return error_set(error, GPURT_ERROR_OUT_OF_MEMORY,
                         "out of host memory for the %zu bytes of the module's variables",
                         out->size);
    }
    out->memory = memory;
    for (uint32_t i = 0; i < out->placed_count; i++) {
        uint32_t index = out->placed[i];
        initialise(out, &module->variables[index], out->memory + out->offsets[index]);
    }
    return GPURT_OK;
}

void variables_destroy(variables *variables) {
    if (variables->memory != NULL) munmap(variables->memory, variables->size);
    free(variables->offsets);
    free(variables->placed);
}

uint32_t variables_find(const variables *variables, uint64_t address) {
    uint64_t offset = address - (uintptr_t)variables->memory;
    if (offset >= variables->size) return PTX_NONE;
    uint32_t low = 0, high = variables->placed_count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (variables->offsets[variables->placed[middle]] <= offset) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return variables->placed[low];
}
