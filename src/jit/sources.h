/* Every file of the user's that a compile can see, read once and handed to NVRTC from memory.
 *
 * NVRTC is never told where the user's files are. Includes are resolved here, and rewritten to
 * name the copies. So the cache key covers exactly the bytes that are compiled, and a header is
 * tidied like the source itself.
 *
 * An include that macros compute is rewritten to ask for a header that does not exist, whose name
 * spells out the expansion. NVRTC's complaint tells what was meant; sources_learn supplies it. */
#ifndef GPURT_JIT_SOURCES_H
#define GPURT_JIT_SOURCES_H

#include <sys/stat.h>

#include "base/text.h"
#include "jit/options.h"
#include "jit/toolkit.h"

/* A folder that does not exist, for what has no path. A name that is not absolute would have NVRTC
 * search the working directory, and record it. */
#define NOWHERE "/<gpurt>/"
#define PROGRAM_NAME NOWHERE "kernel.cu"

typedef struct source_file {
    const char *alias;  /* What NVRTC knows it as. */
    const char *text;   /* What NVRTC is given. */
    const char *path;   /* As the user would name it. */
    const char *folder; /* Where its quoted includes start: "", or ends in '/'. NULL: nowhere. */
    size_t next_folder; /* Where its #include_next starts, among the user's folders. */
    struct stat identity;
} source_file;

/* Starts as {0}. */
typedef struct source_set {
    arena *strings;
    source_file *files; /* The first is the program, which includes the rest. */
    size_t count, capacity, resolved;
    string_list user_folders;  /* Searched here. */
    string_list nvrtc_folders; /* Searched by NVRTC. */
    bool no_source_include;
    bool has_computed_includes, has_relative_paths;
    bool is_uncertain; /* NVRTC may consult files that are not in the set. */
    bool out_of_memory;
} source_set;

gpurt_status sources_gather(source_set *set, const jit_request *request,
                            const user_options *options, const toolkit *kit, arena *strings,
                            error_info *error);
/* If `log` shows that a computed include was missing, adds it: compile again. */
gpurt_status sources_learn(source_set *set, const char *log, bool *learned, error_info *error);
/* Whether `log` ends that way. */
bool log_asks_for_computed_include(const char *log);
void sources_hash(const source_set *set, digest *sum);
void sources_free(source_set *set);

#endif
