/* For promises about a fresh process, its environment or its cache folder. */
#ifndef GPURT_TESTS_CONFORMANCE_PROCESS_H
#define GPURT_TESTS_CONFORMANCE_PROCESS_H

#include "harness/harness.h"

/* Runs the calling TEST again in a new process, with these NAME=value settings, and fails if that
 * does. The test tells which of the two it is by `in_child`. */
#define run_child(...) run_case_in_child(__func__, LIST_OF(char *, __VA_ARGS__))
void run_case_in_child(const char *name, const char *const *settings, size_t count);
bool in_child(void);

/* An empty folder, with a space in its name. */
const char *folder_create(void);
void folder_remove(const char *folder);
size_t folder_file_count(const char *folder);

#endif
