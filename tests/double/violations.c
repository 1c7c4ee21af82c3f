/* The broken rules that no test has yet taken. */
#include "driver.h"

#include <stdarg.h>

enum { TEXT_SIZE = 512 };

static char (*texts)[TEXT_SIZE];
static size_t count;

void violation(const char *format, ...) {
    texts = reallocate(texts, count + 1, TEXT_SIZE);
    char *text = texts[count++];
    int used = snprintf(text, TEXT_SIZE, "%s: ", this_thread.call ? this_thread.call : "control");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, TEXT_SIZE - (size_t)used, format, arguments);
    va_end(arguments);
    fprintf(stderr, "cuda double: violation: %s\n", text);
}

void violations_forget(void) {
    count = 0;
}

size_t cuda_double_violation_count(void) {
    LOCK_DRIVER();
    return count;
}

bool cuda_double_take_violation(char *text, size_t size) {
    LOCK_DRIVER();
    if (count == 0) return false;
    snprintf(text, size, "%s", texts[0]);
    memmove(texts, texts + 1, --count * TEXT_SIZE);
    return true;
}
