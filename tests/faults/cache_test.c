/* Whatever has happened to the cache folder, the right kernel runs. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/process.h"
#include "conformance/steps.h"

#define SOURCE                  \
    "#include \"answer.cuh\"\n" \
    "__global__ void answer(int *out) { out[0] = ANSWER, out[1] = __CUDA_ARCH__; }\n"
#define FOLDER_SETTING "GPURT_TEST_FOLDER"
#define KILL_SETTING "GPURT_TEST_KILL_AT_WRITE"

/* Holds the header, and the cache beside it. */
static const char *folder;
static char cache[PATH_MAX], header[PATH_MAX];

/* ---- A disk that fails */

static bool disk_is_full;
static long writes_until_killed;
static size_t cache_writes;

static bool is_in_cache(int file) {
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = readlink(link, path, sizeof path);
    const char *mark = strrchr(folder, '/');
    return length > 0 && memmem(path, (size_t)length, mark, strlen(mark)) != NULL;
}

/* Takes the place of the C library's, for libgpurt too. */
__attribute__((visibility("default"))) ssize_t failing_write(int file, const void *bytes,
                                                             size_t size) __asm__("write");
ssize_t failing_write(int file, const void *bytes, size_t size) {
    if ((!disk_is_full && writes_until_killed == 0) || !is_in_cache(file))
        return syscall(SYS_write, file, bytes, size);
    cache_writes++;
    if (!disk_is_full && --writes_until_killed > 0) return syscall(SYS_write, file, bytes, size);
    syscall(SYS_write, file, bytes, size / 2);
    if (!disk_is_full) raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

/* Root may write to any folder, unless it sets that right aside. */
static void obey_file_modes(bool obey) {
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct rights[_LINUX_CAPABILITY_U32S_3] = {0};
    assert_int_equal(syscall(SYS_capget, &self, rights), 0);
    rights[0].effective = rights[0].permitted;
    if (obey) rights[0].effective &= ~(uint32_t)CAP_TO_MASK(CAP_DAC_OVERRIDE);
    assert_int_equal(syscall(SYS_capset, &self, rights), 0);
}

/* ---- Steps */

static void define_answer(int32_t answer) {
    FILE *file = fopen(header, "w");
    assert_non_null(file);
    fprintf(file, "#define ANSWER %d\n", answer);
    assert_int_equal(fclose(file), 0);
    /* Neither the header's size nor its time gives an edit away. */
    assert_int_equal(utimensat(AT_FDCWD, header, (struct timespec[2]){0}, 0), 0);
}

static void enter_folder(void) {
    folder = in_child() ? getenv(FOLDER_SETTING) : folder_create();
    snprintf(cache, sizeof cache, "%s/cache", folder);
    snprintf(header, sizeof header, "%s/answer.cuh", folder);
    if (!in_child()) define_answer(42);
}

typedef enum origin { FROM_CACHE, COMPILED } origin;

static origin run_on(const char *devices, int32_t answer) {
    fixture *f = fixture_open(&(gpurt_client_desc){.devices = devices, .cache_dir = cache});
    gpurt_kernel *kernel = new_kernel(
        f, (gpurt_kernel_desc){
               .source = SOURCE, .name = "answer", .file_name = formatted(f, "%s/a.cu", folder)});
    gpurt_handle out = buffer_of(f, 0, 0);
    assert_ok(launch(f->work, kernel, 1, gpurt_out(out)));
    assert_reads(f->reader, out, answer, (int32_t)device_info_of(f, 0).arch * 10);
    gpurt_stats stats = stats_of(f);
    assert_int_equal(stats.compiles + stats.cache_hits, 1);
    fixture_close(f);
    return stats.compiles > 0 ? COMPILED : FROM_CACHE;
}

#define assert_runs(answer, from) assert_int_equal(run_on(NULL, answer), from)

/* Gives how many there are. `visit` may be NULL. */
static size_t each_entry(void (*visit)(const char *path, off_t size)) {
    char pattern[PATH_MAX + 16];
    snprintf(pattern, sizeof pattern, "%s/*.entry", cache);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; visit != NULL && i < count; i++) {
        struct stat facts;
        assert_int_equal(stat(found.gl_pathv[i], &facts), 0);
        visit(found.gl_pathv[i], facts.st_size);
    }
    globfree(&found);
    return count;
}

static void cut_in_half(const char *path, off_t size) {
    assert_int_equal(truncate(path, size / 2), 0);
}

static void change_each_42(const char *path, off_t size) {
    FILE *file = fopen(path, "r+b");
    assert_non_null(file);
    char *bytes = malloc((size_t)size);
    assert_non_null(bytes);
    assert_int_equal(fread(bytes, 1, (size_t)size, file), size);
    /* The constant is a byte in machine code, and digits in PTX. */
    for (off_t i = size / 8; i < size; i++) {
        if (bytes[i] == 42 || (bytes[i - 1] == '4' && bytes[i] == '2')) bytes[i]++;
    }
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    assert_int_equal(fwrite(bytes, 1, (size_t)size, file), size);
    assert_int_equal(fclose(file), 0);
    free(bytes);
}

static void delete_entry(const char *path, off_t size) {
    (void)size;
    assert_int_equal(unlink(path), 0);
}

static pid_t start_user(long kill_at_write) {
    char where[PATH_MAX], when[64];
    snprintf(where, sizeof where, FOLDER_SETTING "=%s", folder);
    snprintf(when, sizeof when, KILL_SETTING "=%ld", kill_at_write);
    return child_start(where, when);
}

/* True in the process that start_user made, once it has done its part. */
static bool act_as_user(void) {
    const char *when = getenv(KILL_SETTING);
    if (when == NULL) return false;
    writes_until_killed = strtol(when, NULL, 10);
    run_on(NULL, 42);
    return true;
}

/* ---- Cases */

TEST(f07_a_truncated_or_altered_entry_is_compiled_again_and_replaced) {
    enter_folder();
    assert_runs(42, COMPILED);
    assert_int_not_equal(each_entry(cut_in_half), 0);
    assert_runs(42, COMPILED);
    each_entry(change_each_42);
    assert_runs(42, COMPILED);
    assert_runs(42, FROM_CACHE);
    folder_remove(folder);
}

TEST(f07_a_full_disk_only_stops_new_entries) {
    enter_folder();
    assert_runs(42, COMPILED);
    size_t files = folder_file_count(cache);
    define_answer(43);
    disk_is_full = true;
    assert_runs(43, COMPILED);
    disk_is_full = false;
    assert_int_not_equal(cache_writes, 0);
    assert_int_equal(folder_file_count(cache), files);
    assert_runs(43, COMPILED);
    assert_runs(43, FROM_CACHE);
    folder_remove(folder);
}

TEST(f07_a_read_only_folder_serves_what_it_has) {
    enter_folder();
    assert_runs(42, COMPILED);
    size_t files = folder_file_count(cache);
    assert_int_equal(chmod(cache, 0500), 0);
    obey_file_modes(true);
    assert_runs(42, FROM_CACHE);
    define_answer(43);
    assert_runs(43, COMPILED);
    obey_file_modes(false);
    assert_int_equal(folder_file_count(cache), files);
    assert_int_equal(chmod(cache, 0700), 0);
    folder_remove(folder);
}

TEST(f07_sixteen_processes_fill_one_cache_at_once) {
    enter_folder();
    if (act_as_user()) return;
    pid_t users[16];
    for (size_t i = 0; i < COUNT_OF(users); i++) users[i] = start_user(0);
    for (size_t i = 0; i < COUNT_OF(users); i++) assert_int_equal(child_wait(users[i]), 0);
    assert_runs(42, FROM_CACHE);
    folder_remove(folder);
}

/* Halfway through each write that a compile makes to the cache, in turn. */
TEST(f07_a_process_killed_mid_compile_harms_no_other) {
    enter_folder();
    if (act_as_user()) return;
    long kills = 0;
    for (int status; (status = child_wait(start_user(kills + 1))) != 0; kills++) {
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        run_on(NULL, 42);
        assert_runs(42, FROM_CACHE);
        each_entry(delete_entry);
    }
    assert_true(kills >= 2);
    folder_remove(folder);
}

TEST(f07_an_edited_header_gives_the_new_kernel) {
    enter_folder();
    assert_runs(42, COMPILED);
    define_answer(43);
    assert_runs(43, COMPILED);
    assert_runs(43, FROM_CACHE);
    define_answer(42);
    run_on(NULL, 42);
    folder_remove(folder);
}

/* The double's two GPUs differ in architecture, and the kernel reports its own. */
TEST(f07_each_architecture_and_cpu_gets_its_own_kernel) {
    enter_folder();
    assert_runs(42, COMPILED);
    if (backend_under_test() == ON_DOUBLE) assert_int_equal(run_on("cuda:1", 42), COMPILED);
    run_on("host", 42);
    assert_runs(42, FROM_CACHE);

    size_t entries = each_entry(NULL);
    bool was_plain = getenv("GPURT_HOST_ISA") != NULL;
#if defined __x86_64__
    was_plain |= !__builtin_cpu_supports("avx2");
#else
    was_plain = true;
#endif
    assert_int_equal(setenv("GPURT_HOST_ISA", "plain", 1), 0);
    run_on("host", 42);
    if (!was_plain) assert_int_equal(each_entry(NULL), entries + 1);
    folder_remove(folder);
}
