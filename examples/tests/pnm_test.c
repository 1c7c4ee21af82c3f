#include <stdlib.h>

#include "pnm.h"
#include "support/runner.h"

/* A string literal's bytes, NULs included, and their number: two arguments of a call. */
#define BYTES(literal) literal, sizeof(literal) - 1

static bool parse(const char *bytes, size_t size, picture *image, pnm_error *error) {
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    rewind(file);
    bool ok = pnm_read(file, image, error);
    fclose(file);
    return ok;
}

static void assert_parses(const char *bytes, size_t size, picture_shape shape,
                          const uint16_t *samples) {
    picture image;
    pnm_error error = {""};
    parse(bytes, size, &image, &error);
    assert_string_equal(error.text, "");
    assert_memory_equal(&image.shape, &shape, sizeof shape);
    assert_memory_equal(image.samples, samples, picture_samples(shape) * sizeof *samples);
    free(image.samples);
}

static void assert_refused(const char *bytes, size_t size, const char *reason) {
    picture image;
    pnm_error error;
    assert_false(parse(bytes, size, &image, &error));
    assert_contains(error.text, reason);
    assert_null(image.samples);
}

TEST(all_four_formats_are_read) {
    const uint16_t samples[] = {0, 1, 2, 253, 254, 255};
    const picture_shape grey = {3, 2, 1, 255}, colour = {1, 2, 3, 255};
    assert_parses(BYTES("P2\n3 2\n255\n0 1 2\n253 254 255\n"), grey, samples);
    assert_parses(BYTES("P3 1 2 255 0 1 2 253 254 255"), colour, samples);
    assert_parses(BYTES("P5\n3 2\n255\n\0\1\2\xfd\xfe\xff"), grey, samples);
    assert_parses(BYTES("P6\n1 2\n255\n\0\1\2\xfd\xfe\xff"), colour, samples);
}

TEST(wide_samples_have_their_high_byte_first) {
    assert_parses(BYTES("P5 2 1 65535\n\x12\x34\xff\xff"), (picture_shape){2, 1, 1, 65535},
                  (const uint16_t[]){0x1234, 0xffff});
    assert_parses(BYTES("P5 1 1 256\n\1\0"), (picture_shape){1, 1, 1, 256},
                  (const uint16_t[]){256});
}

TEST(comments_and_any_line_ending_may_separate_numbers) {
    assert_parses(BYTES("P2# caf\xe9 9\r\n#\r2#x\n\t1\r\n009 # 4\n3 # 5\n4"),
                  (picture_shape){2, 1, 1, 9}, (const uint16_t[]){3, 4});
}

TEST(binary_samples_that_look_like_spaces_or_comments_are_samples) {
    assert_parses(BYTES("P5 3 1 255\n\n #"), (picture_shape){3, 1, 1, 255},
                  (const uint16_t[]){'\n', ' ', '#'});
}

TEST(another_format_is_refused_with_a_way_to_convert_it) {
    assert_refused(BYTES(""), "not a PGM or PPM file");
    assert_refused(BYTES("P4 1 1\n\x80"), "P2, P3, P5 or P6");
    assert_refused(BYTES("\x89PNG\r\n"), "anytopnm");
}

TEST(a_bad_header_names_its_field) {
    assert_refused(BYTES("P5 0 1 255\n"), "width must be a number from 1 to");
    assert_refused(BYTES("P5 1 -1 255\n"), "height must be");
    assert_refused(BYTES("P5 1x1 255\n"), "width must be");
    assert_refused(BYTES("P5 18446744073709551617 1 255\n\1"), "width must be");
    assert_refused(BYTES("P5 1 1 65536\n"), "maximum value must be a number from 1 to 65535");
    assert_refused(BYTES("P5 1 # 1 255"), "ends before its height");
    assert_refused(BYTES("P6 65536 65536 255\n"), "65536 x 65536 is too large");
}

TEST(bad_or_missing_samples_are_counted) {
    assert_refused(BYTES("P6 2 1 255\nabcd"), "ends after 4 of its 6 samples");
    assert_refused(BYTES("P5 2 1 65535\nabc"), "ends after 1 of its 2 samples");
    assert_refused(BYTES("P2 2 1 9 1 10"), "sample 2 must be a number from 0 to 9");
    assert_refused(BYTES("P2 2 1 9 1.5 2"), "sample 1 must be");
    assert_refused(BYTES("P5 1 1 15\n\x10"), "sample 1 must be a number from 0 to 15");
}

TEST(a_read_error_is_not_blamed_on_the_format) {
    FILE *folder = fopen("/", "r");
    assert_non_null(folder);
    picture image;
    pnm_error error;
    assert_false(pnm_read(folder, &image, &error));
    assert_contains(error.text, "directory");
    fclose(folder);
}

static void assert_writes(picture image, const char *expected, size_t expected_size) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&bytes, &size);
    assert_true(pnm_write(file, &image));
    fclose(file);
    assert_int_equal(size, expected_size);
    assert_memory_equal(bytes, expected, size);
    free(bytes);
}

TEST(pictures_are_written_in_binary_at_their_own_depth) {
    assert_writes((picture){{1, 1, 3, 255}, (uint16_t[]){1, 2, 3}}, BYTES("P6\n1 1\n255\n\1\2\3"));
    assert_writes((picture){{2, 1, 1, 1023}, (uint16_t[]){1, 1023}},
                  BYTES("P5\n2 1\n1023\n\0\1\3\xff"));
}

TEST(a_full_disk_fails_the_write) {
    FILE *full = fopen("/dev/full", "w");
    assert_non_null(full);
    assert_false(pnm_write(full, &(picture){{1, 1, 1, 255}, (uint16_t[]){1}}));
    fclose(full);
}
