#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "gpurt.h"
#include "output.h"

static const command *const commands[] = {&info_command, &inspect_command, &cache_command};

static const char help[] =
    "usage: gpurt COMMAND [ARGUMENT...]\n"
    "\n"
    "  info           Show what gpurt finds here, and whether a kernel runs.\n"
    "  inspect FILE   Compile a file, and show its kernels and what they read and write.\n"
    "  cache [clear]  Show the cache of compiled kernels, or empty it.\n"
    "\n"
    "  -h, --help     Show this, or after a command, its own help.\n"
    "  --version      Show gpurt's version.\n"
    "\n"
    "The exit status is 0 for success, 1 for a failure and 2 for a mistake in the arguments.\n";

int usage_error(const command *about, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("gpurt: ", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\nSee `gpurt %s%s--help`.\n", about != NULL ? about->name : "",
            about != NULL ? " " : "");
    return EXIT_USAGE;
}

static int show_help(const command *about) {
    fputs(about != NULL ? about->help : help, stdout);
    return EXIT_SUCCESS;
}

static bool is_help_option(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool asks_for_help(char **words) {
    for (; *words != NULL && strcmp(*words, "--") != 0; words++) {
        if (is_help_option(*words)) return true;
    }
    return false;
}

static int dispatch(int argc, char **argv) {
    if (argc < 1) {
        fputs(help, stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[0], "--version") == 0) {
        if (argc > 1) return usage_error(NULL, "--version takes no arguments");
        printf("gpurt %s\n", gpurt_version());
        return EXIT_SUCCESS;
    }
    bool wants_help = is_help_option(argv[0]) || strcmp(argv[0], "help") == 0;
    const char *name = argv[wants_help];
    if (name == NULL) return show_help(NULL);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) != 0) continue;
        return wants_help || asks_for_help(argv) ? show_help(commands[i])
                                                 : commands[i]->run(argc, argv);
    }
    return usage_error(NULL, "`%s` is not a command", name);
}

/* Or the next file opened would take its place, and be written to. */
static void fill_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
    }
}

int main(int argc, char **argv) {
    fill_closed_streams();
    int status = dispatch(argc - 1, argv + 1);
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    return complain("cannot write to standard output%s%s", errno != 0 ? ": " : "",
                    errno != 0 ? strerror(errno) : "");
}
