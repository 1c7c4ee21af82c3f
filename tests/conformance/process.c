#include "conformance/process.h"

#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_MARK "GPURT_TEST_CHILD"

enum { MAX_SETTINGS = 8, OPEN_FOLDERS = 8 };

bool in_child(void) {
    return getenv(CHILD_MARK) != NULL;
}

pid_t child_start_with(const char *const *settings, size_t count) {
    char *program = realpath("/proc/self/exe", NULL);
    assert_non_null(program);
    assert_true(count <= MAX_SETTINGS);
    const char *argv[MAX_SETTINGS + 5] = {"env", CHILD_MARK "=1"};
    for (size_t i = 0; i < count; i++) argv[2 + i] = settings[i];
    argv[2 + count] = program;
    argv[3 + count] = test_name();

    pid_t child = 0;
    fflush(stdout);
    assert_int_equal(posix_spawnp(&child, argv[0], NULL, NULL, (char *const *)argv, environ), 0);
    free(program);
    return child;
}

int child_wait(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

const char *folder_create(void) {
    const char *parent = getenv("TMPDIR");
    char *folder = NULL;
    assert_true(asprintf(&folder, "%s/gpurt test XXXXXX", parent == NULL ? "/tmp" : parent) > 0);
    assert_non_null(mkdtemp(folder));
    return folder;
}

static int remove_entry(const char *path, const struct stat *stat, int kind, struct FTW *walk) {
    (void)stat, (void)kind, (void)walk;
    return remove(path);
}

void folder_remove(const char *folder) {
    assert_int_equal(nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS), 0);
    free((char *)folder);
}

static size_t files_seen; /* ftw passes no context. */

static int count_file(const char *path, const struct stat *stat, int kind) {
    (void)path, (void)stat;
    files_seen += kind == FTW_F;
    return 0;
}

size_t folder_file_count(const char *folder) {
    files_seen = 0;
    assert_int_equal(ftw(folder, count_file, OPEN_FOLDERS), 0);
    return files_seen;
}
