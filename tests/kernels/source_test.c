/* Kernel source as people save it compiles and runs unchanged. */
#include <stdio.h>
#include <sys/stat.h>

#include "data.h"

#define BOM "\xef\xbb\xbf"

static void assert_stores(fixture *f, gpurt_kernel *kernel, int32_t value) {
    gpurt_handle out = buffer_of(f, -1);
    run_blocks(f, kernel, 1, 1, gpurt_out(out));
    assert_reads(f->reader, out, value);
}

DEVICE_TEST(a_file_from_a_windows_editor_runs) {
    const char *source = BOM "// Gr\xf6\xdf"
                             "e, in Latin-1\r\n"
                             "#define SUM(a, b) \\\r\n"
                             "    (a + b) /* \xa9 \xff\xfe, and UTF-8: \xc3\xa9 */\r\n"
                             "__global__ void k(int *out) { *out = SUM(40, __LINE__); }\r\n"
                             "// no final newline";
    assert_stores(f, new_kernel(f, (gpurt_kernel_desc){.source = source, .name = "k"}), 44);
}

DEVICE_TEST(a_compile_error_in_such_a_file_has_the_right_name_and_line) {
    gpurt_kernel_desc desc = {.source = BOM "// \xe9\r\n\r\n__global__ void k() { oops; }",
                              .name = "k",
                              .file_name = "my kernel.cu"};
    assert_error(gpurt_kernel_compile(new_kernel(f, desc), 0), GPURT_ERROR_COMPILE,
                 "my kernel.cu(3)");
}

DEVICE_TEST(kernels_are_found_by_their_names_in_the_source) {
    const char *names[] = {"unmangled", "mangled",      "file_local",
                           "anonymous", "ops::mangled", "ops::detail::nested"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_stores(f, kernel_in(f, "names.cu", names[i]), (int32_t)i + 1);
}

DEVICE_TEST(template_kernels_are_made_from_their_names) {
    assert_stores(f, kernel_in(f, "names.cu", "ops::size_of<double>"), 8);
    assert_stores(f, kernel_in(f, "names.cu", "ops::size_of< unsigned short, 3 * 7 >"), 42);
}

DEVICE_TEST(a_wrong_name_lists_the_kernels_as_the_source_names_them) {
    assert_int_not_equal(gpurt_kernel_compile(kernel_in(f, "names.cu", "mangeld"), 0), GPURT_OK);
    assert_contains(gpurt_error_message(), "mangeld");
    assert_contains(gpurt_error_message(), "unmangled");
    assert_contains(gpurt_error_message(), "ops::detail::nested");
}

DEVICE_TEST(the_habitual_headers_need_no_options) {
    gpurt_handle out = buffer_filled(f, 5, -1);
    run_blocks(f, kernel_in(f, "habits.cu", "use_habits"), 1, 1, gpurt_out(out), gpurt_f32(1));
    assert_reads(f->reader, out, 1, 1, INT32_MIN, 314, 12);
}

/* In a folder with spaces in its name, one for each backend. */
static char *path_of(fixture *f, const char *prefix, const char *name) {
    enum { ROOM = 4096 };
    char *path = scratch(f, ROOM);
    snprintf(path, ROOM, "%s%s/my kernels %d/%s", prefix, WORK_FOLDER, backend_under_test(), name);
    return path;
}

static void save(fixture *f, const char *name, const char *text) {
    FILE *file = fopen(path_of(f, "", name), "wb");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static gpurt_kernel *kernel_with_includes(fixture *f) {
    const char *options[] = {path_of(f, "-I", "third party"), "-DHUNDREDS=1 + 2"};
    return new_kernel(
        f, (gpurt_kernel_desc){
               .source =
                   "#include \"my tens.cuh\"\n"
                   "__global__ void k(int *out) { *out = (HUNDREDS) * 100 + TENS * 10 + ONES; }\n",
               .name = "k",
               .file_name = path_of(f, "", "main file.cu"),
               .options = options,
               .option_count = COUNT_OF(options)});
}

DEVICE_TEST(includes_may_have_spaces_and_a_bom_and_an_edit_to_one_is_noticed) {
    mkdir(path_of(f, "", ""), 0777);
    mkdir(path_of(f, "", "third party"), 0777);
    save(f, "my tens.cuh", BOM "#pragma once\r\n#include <ones.h>\r\n#define TENS 2");
    save(f, "third party/ones.h", BOM "#define ONES 1 // \xb5\r\n");
    assert_stores(f, kernel_with_includes(f), 321);

    save(f, "third party/ones.h", BOM "#define ONES 7 // \xb5\r\n");
    fixture_reopen(f, &(gpurt_client_desc){0});
    assert_stores(f, kernel_with_includes(f), 327);
}
