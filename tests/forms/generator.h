/* Random kernels, from the rules of grammar.txt. */
#ifndef GPURT_TESTS_FORMS_GENERATOR_H
#define GPURT_TESTS_FORMS_GENERATOR_H

#include <stdint.h>

/* Advances `state`, which may start as any number. */
uint32_t next_random(uint64_t *state);
uint64_t seed_from(const char *text);

/* The source of `seed_<seed>`, for the caller to free. `family` is a rule of the grammar. */
char *generate_kernel(const char *family, uint32_t seed);

#endif
