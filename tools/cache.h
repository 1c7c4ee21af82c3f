/* What `gpurt cache` shows, which `gpurt info` shows too. */
#ifndef GPURT_TOOLS_CACHE_H
#define GPURT_TOOLS_CACHE_H

#include "base/error.h"

/* Prints nothing if the cache's folder is one that gpurt would not use. */
gpurt_status print_cache(error_info *error);

#endif
