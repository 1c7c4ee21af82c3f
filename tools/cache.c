#include "cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "jit/cache.h"
#include "output.h"

static const char help[] =
    "usage: gpurt cache [clear]\n"
    "\n"
    "Shows the folder in which compiled kernels are kept, its entries, their size and the limit.\n"
    "`clear` removes those entries and nothing else. It is safe while programs use the cache.\n"
    "\n"
    "  GPURT_CACHE_DIR     The folder. Empty turns the cache off.\n"
    "                      Default: $XDG_CACHE_HOME/gpurt, else ~/.cache/gpurt.\n"
    "  GPURT_CACHE_MAX_MB  The limit, in whole MiB. Default: 1024.\n"
    "\n"
    "The exit status is 1 if the folder cannot be used, or an entry cannot be removed.\n";

gpurt_status print_cache(error_info *error) {
    cache_survey cache;
    gpurt_status status = disk_cache_survey(&cache, error);
    if (status != GPURT_OK) return status;
    if (cache.folder[0] == '\0') {
        print_row("cache", "off, as GPURT_CACHE_DIR is empty: unset it to keep compiled kernels");
        return GPURT_OK;
    }
    print_row("cache", "%s\n%s, %s of at most %s", cache.folder,
              count_text(cache.entries, "entry", "entries").text, size_text(cache.bytes).text,
              size_text(cache.max_bytes).text);
    if (!cache.is_writable)
        print_row("", "it takes no new entries: make it writable, or set GPURT_CACHE_DIR to "
                      "another folder");
    if (cache.refused_limit != NULL)
        print_row("", "GPURT_CACHE_MAX_MB is \"%s\", which is ignored: write a whole number of MiB",
                  cache.refused_limit);
    return GPURT_OK;
}

static gpurt_status clear_cache(error_info *error) {
    cache_survey removed;
    gpurt_status status = disk_cache_clear(&removed, error);
    if (status != GPURT_OK && removed.entries == 0) return status;
    if (removed.folder[0] == '\0') {
        puts("nothing to remove: the cache is off, as GPURT_CACHE_DIR is empty");
    } else {
        printf("removed %s (%s) from %s\n", count_text(removed.entries, "entry", "entries").text,
               size_text(removed.bytes).text, removed.folder);
    }
    return status;
}

static int run(int argc, char **argv) {
    bool clears = argc > 1 && strcmp(argv[1], "clear") == 0;
    if (argv[1 + clears] != NULL)
        return usage_error(&cache_command, "`cache` takes only `clear`, not `%s`",
                           argv[1 + clears]);
    error_info error = {0};
    gpurt_status status = clears ? clear_cache(&error) : print_cache(&error);
    if (status != GPURT_OK) complain("%s", error_text(&error));
    error_clear(&error);
    return status == GPURT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command cache_command = {"cache", help, run};
