#include "jit/spelling.h"

#include <string.h>

#define UTF8_BOM "\xEF\xBB\xBF"
#define DOS_END_OF_FILE '\x1A'

static bool starts_with(const char *at, const char *end, const char *prefix) {
    size_t length = strlen(prefix);
    return (size_t)(end - at) >= length && memcmp(at, prefix, length) == 0;
}

/* What to write for the `*length` bytes at `at`, or NULL if they stay. */
static const char *replacement(const char *start, const char *at, const char *end, size_t *length) {
    *length = 1;
    switch (*at) {
    case '\0': return " ";
    /* NVRTC takes 0xFF, Latin-1's y with a diaeresis, for the end of the file, silently. */
    case '\xFF': return "\\377";
    /* With CR alone, the first `//` would swallow the file. Two text-mode writes make CR CR LF. */
    case '\r':
        *length = starts_with(at, end, "\r\r\n") ? 3 : starts_with(at, end, "\r\n") ? 2 : 1;
        return "\n";
    /* Files that were joined have a BOM at the start of a later line, too. */
    case '\xEF':
        if (!starts_with(at, end, UTF8_BOM) || (at > start && at[-1] != '\n')) return NULL;
        *length = strlen(UTF8_BOM);
        return "";
    default: return NULL;
    }
}

const char *wide_encoding(const char *bytes, size_t size) {
    const char *end = bytes + size;
    if (size >= 4 &&
        (memcmp(bytes, "\xFF\xFE\0\0", 4) == 0 || memcmp(bytes, "\0\0\xFE\xFF", 4) == 0))
        return "UTF-32";
    if (starts_with(bytes, end, "\xFF\xFE") || starts_with(bytes, end, "\xFE\xFF")) return "UTF-16";
    /* With no BOM, source still starts with ASCII, so every other byte is a NUL. */
    bool alternates = size >= 4;
    for (size_t i = 1; alternates && i < 4; i++) alternates = !bytes[i] != !bytes[i - 1];
    return alternates ? "UTF-16" : NULL;
}

void spell_source(text_buffer *out, const char *bytes, size_t size) {
    const char *end = bytes + size;
    const char *encoding = wide_encoding(bytes, size);
    if (encoding != NULL) {
        text_printf(out, "#error this file is %s: save it as UTF-8\n", encoding);
        return;
    }
    if (size > 0 && end[-1] == DOS_END_OF_FILE) end--;

    const char *kept = bytes;
    size_t length;
    for (const char *at = bytes; at < end; at += length) {
        const char *instead = replacement(bytes, at, end, &length);
        if (instead == NULL) continue;
        text_add_bytes(out, kept, (size_t)(at - kept));
        text_add(out, instead);
        kept = at + length;
    }
    text_add_bytes(out, kept, (size_t)(end - kept));
    if (end == bytes || (end[-1] != '\n' && end[-1] != '\r')) text_add(out, "\n");
}

void spell_path(text_buffer *out, const char *path) {
    for (const unsigned char *at = (const unsigned char *)path; *at != '\0'; at++) {
        if (*at < ' ' || *at > '~') {
            text_printf(out, "\\%03o", *at);
            continue;
        }
        if (*at == '"' || *at == '\\') text_add(out, "\\");
        text_add_bytes(out, at, 1);
    }
}

void spell_file_start(text_buffer *out, const char *path) {
    text_add(out, "#line 1 \"");
    spell_path(out, path);
    text_add(out, "\"\n");
}
