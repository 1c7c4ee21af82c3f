/* GPURT_LOG. Standard error is a socket of packets here, so each write arrives by itself. */
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "faults/steps.h"

static int log_socket, real_stderr;

static void listen_with(const char *setting) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    assert_int_equal(setting != NULL ? setenv("GPURT_LOG", setting, 1) : unsetenv("GPURT_LOG"), 0);
    log_socket = ends[0];
    real_stderr = dup(STDERR_FILENO);
    assert_int_equal(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    close(ends[1]);
}

static void restore_stderr(void) {
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
}

/* "" if there is none by then. */
static const char *next_write(int timeout_ms) {
    static char text[4096];
    bool has_come = poll(&(struct pollfd){log_socket, POLLIN, 0}, 1, timeout_ms) > 0;
    ssize_t size = has_come ? read(log_socket, text, sizeof text - 1) : 0;
    text[size > 0 ? size : 0] = '\0';
    return text;
}

typedef struct nested {
    gpurt_stream *stream;
    gpurt_handle out;
    int calls;
} nested;

static void fail_again(void *user, uint64_t id, const char *message) {
    (void)id, (void)message;
    nested *self = user;
    self->calls++;
    gpurt_fill(self->stream, self->out, "", 1);
}

TEST(the_log_has_each_root_failure_in_one_write_even_from_a_callback) {
    nested inner = {0};
    listen_with("1");
    fixture *f = fixture_open(&(gpurt_client_desc){.on_failure = fail_again, .user = &inner});
    gpurt_handle root = word_on(f, f->work, 0), next = word_on(f, f->work, 0);
    inner = (nested){f->work, word_on(f, f->work, 0), 0};
    gpurt_refuse(f->work, "step", GPURT_ERROR_LIMIT, "two\nlines",
                 LIST_OF(gpurt_arg, gpurt_out(root)));
    gpurt_copy(f->work, next, root);
    restore_stderr();

    assert_string_equal(next_write(0),
                        formatted(f, "gpurt: failure #%ju: launch of `step`: two\nlines\n",
                                  (uintmax_t)failure_of(root).id));
    assert_contains(next_write(0), formatted(f, "gpurt: failure #%ju: fill: a callback may not",
                                             (uintmax_t)failure_of(inner.out).id));
    assert_string_equal(next_write(0), "");
    assert_int_equal(inner.calls, 1);
    fixture_close(f);
}

TEST(the_log_has_a_late_failure_as_soon_as_it_is_known) {
    listen_with("1");
    fixture *f = fixture_open(NULL);
    gpurt_handle out = word_on(f, f->work, 0);
    mishap late = mishap_prepare(f);
    mishap_launch(f, f->work, &late, out);
    mishap_happen(f, &late);
    /* The host device needs no call to find out. */
    if (backend_under_test() != ON_HOST) gpurt_client_sync(f->client);
    const char *logged = next_write(60000);
    restore_stderr();
    assert_contains(logged, late.text);
    fixture_close(f);
}

static void count_failure(void *count, uint64_t id, const char *message) {
    (void)id, (void)message;
    ++*(uint64_t *)count;
}

static void refuse_beyond_the_journal(void *user, gpurt_external_call *call) {
    const nested *self = user;
    for (int i = 0; i < self->calls; i++) gpurt_fill(self->stream, self->out, "", 1);
    call->succeeded = 1;
}

/* The work that runs the callback stays in the journal, so nothing after it can leave. */
TEST(a_failure_that_the_journal_has_no_room_for_is_still_told) {
    uint64_t told = 0;
    fixture *f = fixture_open(&(gpurt_client_desc){.on_failure = count_failure, .user = &told});
    nested inner = {f->work, word_on(f, f->work, 0), 17000};
    assert_ok(launch_callback(f->work, refuse_beyond_the_journal, &inner, NULL, 0));
    assert_int_equal(stats_of(f).failed, inner.calls);
    assert_int_equal(told, inner.calls);
    fixture_close(f);
}

TEST(the_log_is_silent_unless_it_is_asked_for) {
    const char *const settings[] = {NULL, "", "0"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        listen_with(settings[i]);
        fixture *f = fixture_open(NULL);
        gpurt_taint(f->work, word_on(f, f->work, 0), "spilt");
        restore_stderr();
        assert_int_equal(stats_of(f).failed, 1);
        assert_string_equal(next_write(0), "");
        fixture_close(f);
    }
    assert_int_equal(setenv("GPURT_LOG", "yes", 1), 0);
    assert_error(gpurt_client_create(NULL, &(gpurt_client *){NULL}), GPURT_ERROR_INVALID_ARGUMENT,
                 "GPURT_LOG is \"yes\", but must be 0 or 1");
    unsetenv("GPURT_LOG");
}

TEST(a_log_that_nobody_reads_does_not_end_the_process) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    listen_with("1");
    dup2(ends[1], STDERR_FILENO);
    fixture *f = fixture_open(NULL);
    gpurt_handle data = word_on(f, f->work, 0);
    gpurt_taint(f->work, data, "spilt");
    restore_stderr();
    assert_fails(f->reader, data, "spilt");
    fixture_close(f);
}
