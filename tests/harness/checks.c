#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/harness.h"

enum { UNREAD = 0xa5 };

void check_status(gpurt_status status, gpurt_status expected, const char *text, const char *file,
                  int line) {
    if (status != expected) {
        print_error("expected %s, got %s\n", gpurt_status_name(expected),
                    gpurt_status_name(status));
        if (status != GPURT_OK && status != GPURT_NOT_READY)
            fprintf(stderr, "%s\n", gpurt_error_message());
        _fail(file, line);
    }
    if (text != NULL) test_assert_contains(gpurt_error_message(), text, file, line);
}

/* Marked, so that a read that copies nothing cannot pass by luck. */
static uint8_t *read_destination(size_t size) {
    uint8_t *bytes = malloc(size + 1);
    assert_non_null(bytes);
    return memset(bytes, UNREAD, size + 1);
}

static size_t first_difference(const uint8_t *left, const uint8_t *right, size_t size) {
    if (memcmp(left, right, size) == 0) return size;
    size_t at = 0;
    while (left[at] == right[at]) at++;
    return at;
}

static int32_t word_around(const void *bytes, size_t size, size_t at) {
    int32_t word = 0;
    size_t start = at - at % sizeof word, left = size - start;
    memcpy(&word, (const char *)bytes + start, left < sizeof word ? left : sizeof word);
    return word;
}

void check_reads(gpurt_stream *stream, gpurt_handle handle, const void *expected, size_t size,
                 const char *file, int line) {
    _assert_int_equal(handle.size, size, file, line);
    uint8_t *actual = read_destination(size);
    check_status(gpurt_read(stream, handle, actual, size), GPURT_OK, NULL, file, line);
    size_t at = first_difference(actual, expected, size);
    if (at < size) {
        int32_t got = word_around(actual, size, at), wanted = word_around(expected, size, at);
        print_error("byte %zu of %zu differs: word %zu is %d (0x%08x), expected %d (0x%08x)\n", at,
                    size, at / sizeof got, got, (unsigned)got, wanted, (unsigned)wanted);
    }
    bool overran = actual[size] != UNREAD;
    if (overran) print_error("the read went past its destination\n");
    free(actual);
    if (at < size || overran) _fail(file, line);
}

void check_reads_all(gpurt_stream *stream, gpurt_handle handle, int32_t value, const char *file,
                     int line) {
    size_t count = handle.size / sizeof value;
    int32_t *expected = calloc(count + 1, sizeof value);
    assert_non_null(expected);
    for (size_t i = 0; i < count; i++) expected[i] = value;
    check_reads(stream, handle, expected, count * sizeof value, file, line);
    free(expected);
}

void check_fails(gpurt_stream *stream, gpurt_handle handle, const char *cause, const char *file,
                 int line) {
    uint8_t *bytes = read_destination(handle.size), *before = read_destination(handle.size);
    gpurt_status status = gpurt_read(stream, handle, bytes, handle.size);
    bool untouched = memcmp(bytes, before, handle.size) == 0;
    free(bytes);
    free(before);
    check_status(status, GPURT_TAINTED, cause, file, line);
    if (untouched) return;
    print_error("a failed read changed its destination\n");
    _fail(file, line);
}

void *read_back_at(fixture *f, gpurt_handle handle, const char *file, int line) {
    void *bytes = scratch(f, handle.size);
    check_status(gpurt_read(f->reader, handle, bytes, handle.size), GPURT_OK, NULL, file, line);
    return bytes;
}

gpurt_failure failure_of(gpurt_handle handle) {
    gpurt_failure failure = {.struct_size = sizeof failure};
    assert_status(gpurt_explain(handle, &failure), GPURT_TAINTED);
    return failure;
}
