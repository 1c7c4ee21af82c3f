#include "trace/json.h"

/* The size of the well-formed UTF-8 character that starts here, or 0. */
static size_t character_size(const unsigned char *bytes) {
    if (bytes[0] < 0x80) return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8) return 0;
    size_t size = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    static const uint32_t least_of_size[] = {[2] = 0x80, 0x800, 0x10000};
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least_of_size[size] || code > 0x10FFFF || is_surrogate ? 0 : size;
}

/* How many of the first bytes stand for themselves. It stops soon after `limit`. */
static size_t plain_size(const unsigned char *bytes, size_t limit) {
    size_t size = 0, more = 1;
    while (size < limit && more > 0 && bytes[size] >= ' ' && bytes[size] != '"' &&
           bytes[size] != '\\') {
        more = character_size(bytes + size);
        size += more;
    }
    return size;
}

static void add_escape(text_buffer *text, unsigned char byte) {
    if (byte == '"' || byte == '\\' || byte == '\n') {
        text_printf(text, "\\%c", byte == '\n' ? 'n' : byte);
    } else {
        text_printf(text, "\\u%04x", byte < ' ' ? byte : 0xFFFD);
    }
}

void json_add_escaped(text_buffer *text, const char *string) {
    const unsigned char *bytes = (const unsigned char *)string;
    size_t done = 0;
    while (bytes[done] != '\0' && done < JSON_STRING_LIMIT) {
        size_t plain = plain_size(bytes + done, JSON_STRING_LIMIT - done);
        if (plain > 0) {
            text_add_bytes(text, bytes + done, plain);
            done += plain;
        } else {
            add_escape(text, bytes[done++]);
        }
    }
    if (bytes[done] != '\0') text_add(text, "...");
}

/* Without printf, as every event has several. */
void json_add_number(text_buffer *text, uint64_t number) {
    char digits[20], *end = digits + sizeof digits, *first = end;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    text_add_bytes(text, first, (size_t)(end - first));
}

static void put_key(text_buffer *members, const char *key) {
    text_add(members, members->size > 0 ? ",\"" : "\"");
    text_add(members, key);
    text_add(members, "\":");
}

void json_put_string(text_buffer *members, const char *key, const char *value) {
    put_key(members, key);
    text_add(members, "\"");
    json_add_escaped(members, value);
    text_add(members, "\"");
}

void json_put_number(text_buffer *members, const char *key, uint64_t value) {
    put_key(members, key);
    json_add_number(members, value);
}
