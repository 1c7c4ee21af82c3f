#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/harness.h"
#include "pnm.h"

/* Each case on each backend has a folder of its own, which the next run reuses. */
static void enter_folder(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.%d", WORK_FOLDER, name, backend_under_test());
    mkdir(path, 0777);
    assert_int_equal(chdir(path), 0);
}

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

/* Returns all that the demo printed. */
static const char *run_demo(char *const arguments[], int expected_status) {
    static char output[16384];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, "output", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    setenv("GPURT_DEVICES", backend_devices(), 1);
    pid_t demo = 0;
    int status = 0;
    assert_int_equal(posix_spawn(&demo, DEMO_PROGRAM, &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(demo, &status, 0), demo);

    FILE *file = fopen("output", "r");
    assert_non_null(file);
    output[fread(output, 1, sizeof output - 1, file)] = '\0';
    fclose(file);
    fputs(output, stdout);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), expected_status);
    return output;
}

TEST(the_demo_shows_a_result_a_failure_and_a_recovery) {
    enter_folder("built-in");
    const char *output = run_demo((char *[]){"demo", NULL}, 0);
    assert_contains(output, backend_under_test() == ON_HOST ? "on the CPU" : "on a GPU");
    assert_contains(output, "built-in-blur-edges.pgm");
    assert_contains(output, "skipped `histogram`: it needed \"poster-edges\"");
    assert_contains(output, "identifier \"LEVELS\" is undefined");
    assert_contains(output, "built-in-poster-histogram.csv");
}

TEST(the_demo_reports_a_bad_file_and_goes_on_to_the_next) {
    enter_folder("files");
    write_text("short.pgm", "P2 2 2 9 1");
    write_text("a step.pgm", "P2 3 1 65535 0 0 65535");
    unlink("out/a step-blur.pgm");
    const char *output =
        run_demo((char *[]){"demo", "-o", "out", "short.pgm", "a step.pgm", NULL}, 1);
    assert_contains(output, "short.pgm: the file ends after 1 of its 4 samples");

    FILE *file = fopen("out/a step-blur.pgm", "rb");
    assert_non_null(file);
    picture blurred;
    pnm_error error;
    assert_true(pnm_read(file, &blurred, &error));
    fclose(file);
    const uint16_t sixteenths[] = {4096, 20480, 45055}; /* 1, 5 and 11 of them. */
    assert_int_equal(picture_samples(blurred.shape), 3);
    assert_memory_equal(blurred.samples, sixteenths, sizeof sixteenths);
    free(blurred.samples);
}
