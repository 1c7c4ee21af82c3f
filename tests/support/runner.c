#include "support/runner.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_SKIPPED = 77 };

static test_case *cases, **cases_end = &cases;
static const test_case *running;

void test_register(test_case *test) {
    *cases_end = test;
    cases_end = &test->next;
}

const char *test_name(void) {
    return running->name;
}

void test_skip(const char *reason) {
    printf("skipped: %s\n", reason);
    fflush(stdout);
    _exit(EXIT_SKIPPED);
}

void test_assert_contains(const char *text, const char *part, const char *file, int line) {
    if (text != NULL && strstr(text, part) != NULL) return;
    fprintf(stderr, "expected \"%s\" in:\n%s\n", part, text == NULL ? "(NULL)" : text);
    _fail(file, line);
}

static void run_case(void **state) {
    running = *state;
    running->run();
}

/* With no argument it runs every case; with one, that case. */
int main(int argc, char **argv) {
    const char *wanted = argc > 1 ? argv[1] : NULL;
    int ran = 0, failed = 0;
    for (test_case *test = cases; test != NULL; test = test->next) {
        if (wanted != NULL && strcmp(wanted, "--list") == 0) {
            puts(test->name);
            ran++;
        } else if (wanted == NULL || strcmp(wanted, test->name) == 0) {
            const struct CMUnitTest one[] = {{test->name, run_case, NULL, NULL, test}};
            failed += cmocka_run_group_tests_name(test->name, one, NULL, NULL);
            ran++;
        }
    }
    if (ran == 0) fprintf(stderr, "no such case\n");
    return ran == 0 || failed > 0;
}
