#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tools/shell.h"

#define ENTRY_NAME(digit) digit "123456789abcdef0123456789abcdef.entry"

static const char payload[5000] = "two blocks";

static void put_entries(disk_cache *cache, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        disk_cache_put(cache, (digest){.low = i}, payload, sizeof payload);
}

TEST(cache_counts_its_entries_and_clear_removes_them) {
    put_entries(start_shell(), 3);
    run(0, "GPURT_CACHE_MAX_MB=64 gpurt cache");
    assert_string_equal(printed, "cache cache\n 3 entries, 24 KiB of at most 64 MiB\n");
    run(0, "GPURT_CACHE_MAX_MB=2G gpurt cache");
    assert_contains(printed, "at most 1 GiB\n GPURT_CACHE_MAX_MB is \"2G\", which is ignored");
    run(0, "gpurt cache clear");
    assert_string_equal(printed, "removed 3 entries (24 KiB) from cache\n");
    run(0, "find cache -type f");
    assert_string_equal(printed, "");
}

TEST(clear_loses_nothing_but_gpurts_own_files) {
    disk_cache *cache = start_shell();
    static const char *const files[] = {"cache/notes.entry",
                                        "cache/tally",
                                        "cache/" ENTRY_NAME("0") ".bak",
                                        "cache/" ENTRY_NAME("1") "/inside",
                                        "cache/incoming/letter",
                                        "cache/below/" ENTRY_NAME("2"),
                                        "outside/" ENTRY_NAME("3") ".1.2"};
    for (size_t i = 0; i < COUNT_OF(files); i++) write_file(files[i], "mine");
    make_link("cache/" ENTRY_NAME("4"), "notes.entry");
    make_link("linked/incoming", "../outside");
    make_link("linked/gpurt.tally", "../cache/tally");
    run(0, "touch -d 2020-01-01 outside/* cache/incoming/* && tar c cache/* outside linked/* | "
           "tar tv | grep -v ^d >before");

    put_entries(cache, 1);
    run(0, "gpurt cache clear && GPURT_CACHE_DIR=linked gpurt cache clear");
    assert_contains(printed, "removed 1 entry (8 KiB) from cache\nremoved 0 entries");
    run(0, "tar c cache/* outside linked/* | tar tv | grep -v ^d | diff before -");
}

TEST(clear_removes_an_abandoned_draft_and_leaves_a_live_one) {
    start_shell();
    write_file("cache/incoming/" ENTRY_NAME("0") ".1.old", "");
    write_file("cache/incoming/" ENTRY_NAME("0") ".1.new", "");
    run(0, "touch -d 2020-01-01 cache/incoming/*.old && gpurt cache clear && ls cache/incoming");
    assert_contains(printed, "\n" ENTRY_NAME("0") ".1.new\n");
    assert_lacks(printed, ".old");
}

static atomic_bool is_over;
static atomic_uint hits, wrong_hits;

static void *use_cache(void *cache) {
    for (uint64_t i = 0; !is_over; i++) {
        digest key = {.low = i % 64};
        size_t size = 0;
        disk_cache_put(cache, key, payload, sizeof payload);
        void *bytes = disk_cache_get(cache, key, &size);
        hits += bytes != NULL;
        wrong_hits +=
            bytes != NULL && (size != sizeof payload || memcmp(bytes, payload, size) != 0);
        free(bytes);
    }
    return NULL;
}

TEST(clear_is_safe_beside_a_user_of_the_cache_and_beside_itself) {
    disk_cache *cache = start_shell();
    pthread_t user;
    assert_int_equal(pthread_create(&user, NULL, use_cache, cache), 0);
    for (int i = 0; i < 10; i++) run(0, "gpurt cache clear & gpurt cache clear && wait $!");
    is_over = true;
    pthread_join(user, NULL);
    assert_true(hits > 0 && wrong_hits == 0);

    run(0, "gpurt cache clear");
    put_entries(cache, 2);
    run(0, "gpurt cache");
    assert_contains(printed, " 2 entries");
}

TEST(a_cache_that_is_off_or_not_yet_made_is_no_failure) {
    start_shell();
    run(0, "export GPURT_CACHE_DIR= && gpurt cache && gpurt cache clear");
    assert_contains(printed, "cache off, as GPURT_CACHE_DIR is empty");
    assert_contains(printed, "nothing to remove");
    run(0, "unset GPURT_CACHE_DIR XDG_CACHE_HOME && export HOME=$PWD/home && gpurt cache && "
           "gpurt cache clear");
    assert_contains(printed, "/home/.cache/gpurt\n 0 entries, 0 bytes of at most 1 GiB\nremoved 0");
    assert_int_equal(count_matches("home"), 0);
}

TEST(a_folder_that_gpurt_would_not_use_is_explained_and_left_alone) {
    static const char *const rows[][2] = {
        {"chmod g+w cache && gpurt cache clear", "other users may write to it: run `chmod go-w`"},
        {"GPURT_CACHE_DIR=file gpurt cache", "file cannot be opened as a folder (Not a directory)"},
        {"GPURT_CACHE_DIR=dangling gpurt cache", "(No such file or directory)"},
        {"unset GPURT_CACHE_DIR XDG_CACHE_HOME HOME && gpurt cache", "HOME names none"},
    };
    put_entries(start_shell(), 1);
    write_file("file", "");
    make_link("dangling", "absent");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        run(1, rows[i][0]);
        assert_contains(complained, rows[i][1]);
        assert_contains(complained, "set GPURT_CACHE_DIR");
    }
    assert_int_equal(count_matches("cache/*.entry"), 1);
}

TEST(a_cache_that_cannot_be_read_or_written_is_explained) {
    put_entries(start_shell(), 1);
    obey_permissions();
    run(0, "chmod 500 cache && gpurt cache");
    assert_contains(printed, " 1 entry, 8 KiB of at most 1 GiB\n it takes no new entries");
    run(0, "GPURT_CACHE_DIR=cache/not/yet gpurt cache");
    assert_contains(printed, "it takes no new entries");
    run(1, "gpurt cache clear");
    assert_contains(complained, "cannot remove entries from cache (Permission denied)");
    run(1, "chmod 0 cache && gpurt cache");
    assert_contains(complained, "cannot be opened as a folder (Permission denied)");
    run(1, "chmod 400 cache && gpurt cache clear");
    run(0, "chmod 700 cache");
}
