#include "pnm.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { END_OF_FILE = -1, NOT_A_NUMBER = -2 };

__attribute__((format(printf, 2, 3))) static void explain(pnm_error *error, const char *format,
                                                          ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}

/* A comment reads as the line ending that closes it. */
static int read_character(FILE *file) {
    int c = getc(file);
    if (c != '#') return c;
    while (c != '\n' && c != '\r' && c != EOF) c = getc(file);
    return c;
}

/* Takes one space after the digits and no more: a binary picture's first sample may look like
 * one. A number too large for any use stays too large, without overflowing. */
static int read_number(FILE *file) {
    int c = read_character(file), value = 0;
    while (isspace(c)) c = read_character(file);
    if (c == EOF) return END_OF_FILE;
    if (!isdigit(c)) return NOT_A_NUMBER;
    for (; isdigit(c); c = read_character(file))
        if (value <= PICTURE_MAX_SIDE) value = value * 10 + (c - '0');
    return c == EOF || isspace(c) ? value : NOT_A_NUMBER;
}

static int read_binary_sample(FILE *file, int white) {
    int high = white > UINT8_MAX ? getc(file) : 0;
    int low = high == EOF ? EOF : getc(file);
    return low == EOF ? END_OF_FILE : high << 8 | low;
}

static bool read_field(FILE *file, const char *name, int limit, int *out, pnm_error *error) {
    *out = read_number(file);
    if (*out >= 1 && *out <= limit) return true;
    if (*out == END_OF_FILE)
        explain(error, "the file ends before its %s", name);
    else
        explain(error, "its %s must be a number from 1 to %d", name, limit);
    return false;
}

static bool read_header(FILE *file, picture_shape *shape, bool *binary, pnm_error *error) {
    int kind = getc(file) == 'P' ? getc(file) : 0;
    if (kind != '2' && kind != '3' && kind != '5' && kind != '6') {
        explain(error, "not a PGM or PPM file, which starts with P2, P3, P5 or P6; "
                       "netpbm's anytopnm converts other formats");
        return false;
    }
    *binary = kind >= '5';
    shape->channels = kind == '3' || kind == '6' ? 3 : 1;
    if (!read_field(file, "width", PICTURE_MAX_SIDE, &shape->width, error) ||
        !read_field(file, "height", PICTURE_MAX_SIDE, &shape->height, error) ||
        !read_field(file, "maximum value", UINT16_MAX, &shape->white, error))
        return false;
    if (picture_samples(*shape) <= PICTURE_MAX_SAMPLES) return true;
    explain(error, "%d x %d is too large: the limit is %d samples", shape->width, shape->height,
            PICTURE_MAX_SAMPLES);
    return false;
}

static bool read_samples(FILE *file, bool binary, picture *image, pnm_error *error) {
    size_t count = picture_samples(image->shape);
    int white = image->shape.white;
    image->samples = malloc(count * sizeof *image->samples);
    if (image->samples == NULL) {
        explain(error, "no memory for %zu samples", count);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        int sample = binary ? read_binary_sample(file, white) : read_number(file);
        if (sample == END_OF_FILE) {
            explain(error, "the file ends after %zu of its %zu samples", i, count);
            return false;
        }
        if (sample == NOT_A_NUMBER || sample > white) {
            explain(error, "sample %zu must be a number from 0 to %d", i + 1, white);
            return false;
        }
        image->samples[i] = (uint16_t)sample;
    }
    return true;
}

bool pnm_read(FILE *file, picture *out, pnm_error *error) {
    bool binary = false;
    *out = (picture){0};
    if (read_header(file, &out->shape, &binary, error) && read_samples(file, binary, out, error))
        return true;
    if (ferror(file)) explain(error, "%s", strerror(errno));
    free(out->samples);
    out->samples = NULL;
    return false;
}

bool pnm_write(FILE *file, const picture *image) {
    picture_shape shape = image->shape;
    fprintf(file, "P%d\n%d %d\n%d\n", shape.channels == 3 ? 6 : 5, shape.width, shape.height,
            shape.white);
    for (size_t i = 0; i < picture_samples(shape); i++) {
        if (shape.white > UINT8_MAX) putc(image->samples[i] >> 8, file);
        putc(image->samples[i] & UINT8_MAX, file);
    }
    return fflush(file) == 0 && !ferror(file);
}
