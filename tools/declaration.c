#include "declaration.h"

#include <string.h>

#include "jit/scanner.h"
#include "jit/spelling.h"

static bool is_one_of(token token, const char *characters) {
    return *token.start != '\0' && strchr(characters, *token.start) != NULL;
}

static token token_after(token previous) {
    token next = token_at(previous.end);
    while (*next.start == '\n') next = token_at(next.end);
    return next;
}

/* The parenthesis that follows `name` on that line, or NULL if there is not exactly one. */
static const char *find_list(const char *text, uint32_t line, const char *name) {
    const char *start = text, *list = NULL;
    for (; line > 1 && *start != '\0'; start++) line -= *start == '\n';
    const char *end = strchrnul(start, '\n');
    /* From the top, since the line may start within a comment. */
    for (token word = token_at(text); word.start < end; word = token_after(word)) {
        if (word.start < start || !token_is(word, name)) continue;
        token next = token_after(word);
        if (list != NULL || *next.start != '(') return NULL;
        list = next.start;
    }
    return list;
}

static void note_kind(token word, declared_param *param) {
    static const char *const integers[] = {"long", "size_t", "ptrdiff_t", "int64_t", "uint64_t"};
    for (size_t i = 0; i < COUNT_OF(integers); i++) {
        if (token_is(word, integers[i])) param->kind = DECLARED_INTEGER;
    }
    if (!is_one_of(word, "*[")) return;
    param->kind = DECLARED_POINTER;
    param->is_table |= param->has_star;
    param->has_star |= is_one_of(word, "*");
}

/* Behind a directive or a pack, the text and the compiled parameters need not line up. */
static bool belongs_in_plain_list(token word) {
    return *word.start != '\0' && !is_one_of(word, "#;") && strncmp(word.start, "...", 3) != 0;
}

/* Moves `*at` from the mark before a parameter to the one after it. False if it is not plain, as
 * when a comparison unbalances the brackets. */
static bool read_param(token *at, arena *storage, declared_param *out) {
    text_buffer text = {0};
    int depth = 0;
    bool has_default = false;
    for (token before = *at; *at = token_after(before), true; before = *at) {
        if (depth < 0 || !belongs_in_plain_list(*at)) break;
        if (depth == 0 && is_one_of(*at, ",)")) {
            if (text.size > 0 && !text.failed)
                out->text = arena_string(storage, text.data, text.size);
            break;
        }
        has_default |= depth == 0 && *at->start == '=';
        if (depth == 0 && !has_default) note_kind(*at, out);
        depth += is_one_of(*at, "([{<") - is_one_of(*at, ")]}>");
        if (has_default) continue;
        if (text.size > 0 && at->start != before.end) text_add(&text, " ");
        text_add_bytes(&text, at->start, (size_t)(at->end - at->start));
    }
    text_discard(&text);
    return out->text != NULL;
}

static const declared_param *read_list(const char *list, uint32_t count, arena *storage) {
    declared_param *params = arena_alloc(storage, count, sizeof *params);
    token mark = token_at(list);
    for (uint32_t i = 0; params != NULL && i < count; i++) {
        if (*mark.start == ')' || !read_param(&mark, storage, &params[i])) return NULL;
    }
    return *mark.start == ')' ? params : NULL;
}

const declared_param *declaration_find(const char *file_text, const ptx_function *kernel,
                                       const char *source_name, arena *storage) {
    text_buffer text = {0};
    spell_source(&text, file_text, strlen(file_text));
    const char *scope_end = strrchr(source_name, ':');
    const char *name = scope_end != NULL ? scope_end + 1 : source_name;
    const char *list = text.failed ? NULL : find_list(text.data, kernel->location.line, name);
    const declared_param *params =
        list != NULL ? read_list(list, kernel->param_count, storage) : NULL;
    text_discard(&text);
    return params;
}

/* `template <>` and a `template` with no list each make an instance instead. */
static bool starts_template(token word) {
    if (!token_is(word, "template")) return false;
    token next = token_after(word);
    return *next.start == '<' && *token_after(next).start != '>';
}

bool declares_kernel_template(const char *file_text) {
    text_buffer text = {0};
    spell_source(&text, file_text, strlen(file_text));
    bool in_template = false, found = false;
    for (token word = token_at(text.failed ? "" : text.data); *word.start != '\0' && !found;
         word = token_after(word)) {
        in_template = (in_template && !is_one_of(word, ";{")) || starts_template(word);
        found = in_template && token_is(word, "__global__");
    }
    text_discard(&text);
    return found;
}
