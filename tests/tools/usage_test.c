#include <stdio.h>

#include "tools/shell.h"

TEST(help_and_version_go_to_standard_output) {
    static const char *const rows[][2] = {
        {"gpurt --help", "usage: gpurt COMMAND"},
        {"gpurt help inspect", "usage: gpurt inspect"},
        {"gpurt info -h", "usage: gpurt info"},
        {"gpurt inspect absent.cu --help", "usage: gpurt inspect"},
        {"gpurt cache clear --help", "usage: gpurt cache"},
    };
    start_shell();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        run(0, rows[i][0]);
        assert_contains(printed, rows[i][1]);
        assert_string_equal(complained, "");
    }
    char version[64];
    snprintf(version, sizeof version, "gpurt %s\n", gpurt_version());
    run(0, "gpurt --version");
    assert_string_equal(printed, version);
}

TEST(a_mistake_in_the_arguments_is_named_and_has_status_2) {
    static const char *const rows[][2] = {
        {"gpurt", "usage: gpurt COMMAND"},
        {"gpurt inspekt", "`inspekt` is not a command"},
        {"gpurt --version now", "takes no arguments"},
        {"gpurt info all", "not `all`\nSee `gpurt info --help`"},
        {"gpurt cache clean", "not `clean`"},
        {"gpurt cache clear all", "not `all`"},
        {"gpurt inspect", "needs a file"},
        {"gpurt inspect a.cu b.cu", "one file, not `a.cu` and `b.cu`"},
        {"gpurt inspect a.cu --kernel", "--kernel needs a value"},
        {"gpurt inspect a.cu --kernels=k", "no option `--kernels=k`"},
        {"gpurt inspect a.cu -std=c++17", "after `--`"},
        {"gpurt inspect a.cu --device gpu", "not `gpu`"},
        {"gpurt inspect a.cu --device=cuda,host", "not `cuda,host`"},
    };
    start_shell();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        run(2, rows[i][0]);
        assert_contains(complained, rows[i][1]);
        assert_string_equal(printed, "");
    }
}

TEST(output_that_cannot_be_written_is_a_failure) {
    static const char *const commands[] = {"gpurt --help >/dev/full", "gpurt info >&-",
                                           "gpurt info >/dev/full", "gpurt inspect k.cu >/dev/full",
                                           "gpurt inspect k.cu >&-"};
    start_shell();
    write_file("k.cu", "__global__ void k() {}");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        run(1, commands[i]);
        assert_contains(complained, "cannot write to standard output");
    }
}
