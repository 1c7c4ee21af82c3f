/* For promises about a fresh process, its environment or its cache folder. */
#ifndef GPURT_TESTS_CONFORMANCE_PROCESS_H
#define GPURT_TESTS_CONFORMANCE_PROCESS_H

#include <sys/types.h>

#include "harness/harness.h"

/* Runs the calling TEST again in a new process, with these NAME=value settings, and fails if that
 * does. The test tells which of the two it is by `in_child`. */
#define run_child(...) assert_int_equal(child_wait(child_start(__VA_ARGS__)), 0)
bool in_child(void);

/* The two halves of run_child. The second gives the status as waitpid does. */
#define child_start(...) child_start_with(LIST_OF(char *, __VA_ARGS__))
pid_t child_start_with(const char *const *settings, size_t count);
int child_wait(pid_t child);

/* An empty folder, with a space in its name. */
const char *folder_create(void);
void folder_remove(const char *folder);
size_t folder_file_count(const char *folder);

#endif
