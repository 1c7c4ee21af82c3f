/* The commands of the `gpurt` program. */
#ifndef GPURT_TOOLS_COMMAND_H
#define GPURT_TOOLS_COMMAND_H

#include "base/macros.h"

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum { EXIT_USAGE = 2 };

typedef struct command {
    const char *name;
    const char *help;
    /* `argv` starts with the command's name, and does not ask for help. Returns the exit status. */
    int (*run)(int argc, char **argv);
} command;

extern const command info_command, inspect_command, cache_command;

/* `about` is NULL for the program itself. Returns EXIT_USAGE. */
int usage_error(const command *about, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
