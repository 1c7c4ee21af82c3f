/* The scanner that finds a source's includes, which decide its key in the cache. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "jit/scanner.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = string_from(data, size);
    const char *done = text, *end = text + strlen(text);
    include_site site;
    for (scanner scan = scanner_start(text); scanner_next(&scan, &site); done = site.end) {
        /* The caller copies the text between these places, so none may lie before another. */
        require(done <= site.start && site.start < site.keyword_end &&
                    site.keyword_end <= site.operand && site.operand <= site.end && site.end <= end,
                "sites lie in the text, in order");
        if (site.form == SITE_COMPUTED) continue;
        size_t length = strlen(site.name);
        require(length > 0 && length + 2 <= (size_t)(site.end - site.operand) &&
                    strchr(site.name, '\n') == NULL,
                "a name is what stands between its brackets, on one line");
    }
    free(text);
    return 0;
}
