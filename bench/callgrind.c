#include "callgrind.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t read_total(const char *profile) {
    static const char key[] = "summary:";
    FILE *file = fopen(profile, "r");
    if (file == NULL) err(EXIT_FAILURE, "%s", profile);
    uint64_t total = 0;
    for (char line[256]; total == 0 && fgets(line, sizeof line, file) != NULL;)
        if (strncmp(line, key, strlen(key)) == 0) total = strtoull(line + strlen(key), NULL, 10);
    fclose(file);
    if (total == 0) errx(EXIT_FAILURE, "%s holds no instruction count", profile);
    return total;
}

bool callgrind_count(size_t workload, unsigned steps, uint64_t *out) {
    char program[PATH_MAX], option[PATH_MAX + 64], workload_text[24], steps_text[24];
    if (realpath("/proc/self/exe", program) == NULL) err(EXIT_FAILURE, "/proc/self/exe");
    /* Beside the program, where it stays for callgrind_annotate. */
    snprintf(option, sizeof option, "--callgrind-out-file=%s.%zu.callgrind", program, workload);
    snprintf(workload_text, sizeof workload_text, "%zu", workload);
    snprintf(steps_text, sizeof steps_text, "%u", steps);
    char *command[] = {"valgrind", "-q",          "--tool=callgrind", option,
                       program,    workload_text, steps_text,         NULL};

    pid_t child = 0;
    int status = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
    if (status == ENOENT) return false;
    if (status != 0 || waitpid(child, &status, 0) != child || status != 0)
        errx(EXIT_FAILURE, "the run under valgrind failed");
    *out = read_total(strchr(option, '=') + 1);
    return true;
}
