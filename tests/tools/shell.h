/* Runs the real `gpurt` from shell commands, in a scratch folder. */
#ifndef GPURT_TESTS_TOOLS_SHELL_H
#define GPURT_TESTS_TOOLS_SHELL_H

#include <stdlib.h>
#include <string.h>

#include "jit/fixture.h"

/* Puts `gpurt` on the path, with the host device and the scratch cache, which is returned. */
disk_cache *start_shell(void);
/* From here on the driver is the double, and GPURT_DEVICES is not set. */
void use_double(void);
/* From here on commands are bound by permissions, even root's. */
void obey_permissions(void);

/* Fails unless the command ends with `status`. */
void run(int status, const char *command);

/* What the last command printed, with each run of spaces made one. */
extern char printed[], complained[];

#define assert_lacks(text, part) assert_null(strstr(text, part))

#endif
