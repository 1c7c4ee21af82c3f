/* One source, loaded in the scalar form and in the vector form. */
#ifndef GPURT_TESTS_FORMS_PAIR_H
#define GPURT_TESTS_FORMS_PAIR_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pair pair;

/* How a kernel's launches went in the vector form. */
typedef struct comparison {
    bool differs; /* From the scalar form. How has been printed. */
    uint32_t launches, faults;
    uint64_t vector_blocks, handed_over_blocks, scalar_blocks;
} comparison;

/* `kernels` is written in the terms of frame.cu. Fails the test if it does not compile. */
pair *pair_open(const char *kernels);
void pair_close(pair *pair);

/* Launches the kernel in many shapes, with arguments that depend on its name alone. After a launch
 * that succeeds every byte must agree; after a fault, the report. No byte beside a buffer may
 * change. */
comparison pair_compare(pair *pair, const char *name);

#endif
