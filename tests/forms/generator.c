#include "forms/generator.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "support/runner.h"

/* A longer kernel is drawn again: it would compile slowly, and be hard to read when it fails. */
enum { LONGEST_KERNEL = 1100, MOST_NESTING = 2, MOST_CHOICES = 64 };

extern const char forms_grammar[];

typedef struct span {
    const char *start, *end;
} span;

/* A rule that is being expanded. */
typedef struct expansion {
    const struct expansion *outer;
    const char *rule;
    uint32_t id;
} expansion;

typedef struct generator {
    uint64_t random;
    uint32_t last_id;
    text_buffer text;
} generator;

/* SplitMix64. */
uint32_t next_random(uint64_t *state) {
    uint64_t x = *state += 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return (uint32_t)(x >> 32);
}

uint64_t seed_from(const char *text) {
    uint64_t seed = 0;
    for (const char *at = text; *at != '\0'; at++) seed = seed * 257 + (uint8_t)*at;
    return seed;
}

static size_t length_of(span s) {
    return (size_t)(s.end - s.start);
}

static bool is_word(span s, const char *word) {
    return length_of(s) == strlen(word) && memcmp(s.start, word, length_of(s)) == 0;
}

/* What follows `name =`. */
static const char *find_rule(span name) {
    size_t length = length_of(name);
    for (const char *at = forms_grammar; (at = strchr(at, '\n')) != NULL;) {
        at++;
        if (strncmp(at, name.start, length) == 0 && strncmp(at + length, " =", 2) == 0)
            return at + length + 2;
    }
    fail_msg("the grammar has no rule `%.*s`", (int)length, name.start);
    abort();
}

static bool ends_rule(const char *at) {
    return at[0] == '\0' || (at[0] == '\n' && !isspace((unsigned char)at[1]));
}

static size_t split_choices(const char *rule, span choices[MOST_CHOICES]) {
    size_t count = 0;
    for (const char *at = rule, *start = rule;; at++) {
        if (!ends_rule(at) && strncmp(at, " | ", 3) != 0) continue;
        assert_true(count < MOST_CHOICES);
        span choice = {start + 1, at};
        while (isspace((unsigned char)choice.end[-1])) choice.end--;
        choices[count++] = choice;
        if (ends_rule(at)) return count;
        start = at + 2;
    }
}

static span choose(generator *g, const expansion *e) {
    span choices[MOST_CHOICES];
    size_t count = split_choices(e->rule, choices), nesting = 0;
    for (const expansion *outer = e->outer; outer != NULL; outer = outer->outer)
        nesting += outer->rule == e->rule;
    return choices[nesting >= MOST_NESTING ? 0 : next_random(&g->random) % count];
}

static void expand(generator *g, span name, const expansion *outer) {
    expansion e = {outer, find_rule(name), outer != NULL ? outer->id : 0};
    span choice = choose(g, &e);
    for (const char *at = choice.start; at < choice.end && g->text.size <= LONGEST_KERNEL;) {
        if (*at != '$') {
            if (!isspace((unsigned char)at[0]) || !isspace((unsigned char)at[1]))
                text_add_bytes(&g->text, at, 1);
            at++;
            continue;
        }
        span word = {at + 1, at + 1 + strspn(at + 1, "abcdefghijklmnopqrstuvwxyz_")};
        if (is_word(word, "new")) {
            e.id = ++g->last_id;
        } else if (is_word(word, "id")) {
            text_printf(&g->text, "%u", e.id);
        } else {
            expand(g, word, &e);
        }
        at = word.end;
    }
}

/* A line for each statement, so that the line in a fault's report tells them apart. */
static void add_in_lines(text_buffer *out, const char *code) {
    int braces = 1, parentheses = 0;
    bool starts_line = true;
    for (const char *at = code; *at != '\0'; at++) {
        if (starts_line && *at == ' ') continue;
        braces -= *at == '}';
        if (starts_line) text_printf(out, "\n%*s", 4 * braces, "");
        text_add_bytes(out, at, 1);
        braces += *at == '{';
        parentheses += (*at == '(') - (*at == ')');
        starts_line = parentheses == 0 && strchr("{;}", *at) != NULL;
    }
}

char *generate_kernel(const char *family, uint32_t seed) {
    generator g = {.random = seed_from(family) + seed};
    do {
        text_discard(&g.text);
        g.last_id = 0;
        expand(&g, (span){family, family + strlen(family)}, NULL);
        assert_true(g.text.data != NULL && !g.text.failed);
    } while (g.text.size > LONGEST_KERNEL);

    text_buffer kernel = {0};
    text_printf(&kernel, "KERNEL(seed_%u) {", seed);
    add_in_lines(&kernel, g.text.data);
    text_add(&kernel, "\n}\n");
    text_discard(&g.text);
    char *source = text_finish(&kernel);
    assert_non_null(source);
    return source;
}
