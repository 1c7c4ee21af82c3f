#ifndef GPURT_TESTS_MODEL_GENERATOR_H
#define GPURT_TESTS_MODEL_GENERATOR_H

#include "program.h"

/* The same seed and backend always give the same program. */
void generate(uint64_t seed, test_backend backend, program *out);

#endif
