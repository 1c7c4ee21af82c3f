#include "jit/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "jit/files.h"
#include "jit/scanner.h"
#include "jit/shims.h"
#include "jit/spelling.h"

/* A computed include in file 3 asks for <gpurt-include 3 "name">. */
#define COMPUTED_MARK "gpurt-include "
#define COMPUTED_MACRO "__GPURT_INCLUDE"
#define COMPUTED_COMPLAINT "open source file \"" COMPUTED_MARK

/* ---- Adding files ------------------------------------------------------- */

/* These return "" once memory has run out, which shows when the whole set is done. */
static const char *keep_bytes(source_set *set, const char *bytes, size_t size) {
    const char *kept = arena_string(set->strings, bytes, size);
    set->out_of_memory |= kept == NULL;
    return kept == NULL ? "" : kept;
}

static const char *keep_text(source_set *set, text_buffer *text) {
    set->out_of_memory |= text->failed;
    const char *kept =
        text->failed || text->size == 0 ? "" : keep_bytes(set, text->data, text->size);
    text_discard(text);
    return kept;
}

/* Takes `text`, and returns the file's alias. */
static const char *add_file(source_set *set, source_file file, text_buffer *text) {
    file.text = keep_text(set, text);
    if (file.alias == NULL) {
        char alias[32];
        snprintf(alias, sizeof alias, NOWHERE "%zu", set->count);
        file.alias = keep_bytes(set, alias, strlen(alias));
    }
    set->has_relative_paths |= file.path[0] != '/';
    if (ARRAY_RESERVE(set->files, set->capacity, set->count + 1)) {
        set->files[set->count++] = file;
    } else {
        set->out_of_memory = true;
    }
    return file.alias;
}

static source_file file_at(source_set *set, const char *path) {
    const char *slash = strrchr(path, '/');
    size_t folder_length = slash == NULL ? 0 : (size_t)(slash + 1 - path);
    return (source_file){
        .path = keep_bytes(set, path, strlen(path)),
        .folder = set->no_source_include ? NULL : keep_bytes(set, path, folder_length),
    };
}

/* A header that cannot be had is an error only if the preprocessor gets to it. */
static void read_header(const char *path, size_t size, text_buffer *text) {
    if (size >= JIT_SOURCE_LIMIT) {
        text_printf(text, "#error a header must be smaller than %zu MiB\n", JIT_SOURCE_LIMIT >> 20);
        return;
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char *bytes = fd < 0 ? NULL : file_read(fd, &size);
    if (bytes != NULL) {
        spell_source(text, bytes, size);
    } else if (errno == ENOMEM) {
        text->failed = true;
    } else {
        text_printf(text, "#error this file cannot be read: %s\n", strerror(errno));
    }
    free(bytes);
    if (fd >= 0) close(fd);
}

/* The alias of the header at `folder` + `separator` + `name`, or NULL if there is none. */
static const char *try_header(source_set *set, const char *folder, const char *separator,
                              const char *name, size_t next_folder) {
    char path[PATH_MAX];
    struct stat info;
    if (!path_format(path, "%s%s%s", folder, separator, name) || stat(path, &info) != 0 ||
        !S_ISREG(info.st_mode))
        return NULL;
    /* One alias for each file, however it is reached: `#pragma once` goes by the alias. */
    for (size_t i = 0; i < set->count; i++) {
        if (same_file(&set->files[i].identity, &info)) return set->files[i].alias;
    }
    source_file file = file_at(set, path);
    file.identity = info;
    file.next_folder = next_folder;
    text_buffer text = {0};
    read_header(path, (size_t)info.st_size, &text);
    return add_file(set, file, &text);
}

static const char *find_private_shim(source_set *set, const char *name) {
    const shim *shim = shim_find(name);
    if (shim == NULL || shim_is_public(shim)) return NULL;
    text_buffer alias = {0};
    text_printf(&alias, NOWHERE "%s", name);
    return keep_text(set, &alias);
}

/* NULL leaves the name to NVRTC: a public shim, one of the toolkit's headers, or an error. */
static const char *find_header(source_set *set, const source_file *from, const include_site *site) {
    if (site->name[0] == '/') return try_header(set, "", "", site->name, 0);
    const char *alias = NULL;
    if (site->form == SITE_QUOTED && !site->is_next && from->folder != NULL)
        alias = try_header(set, from->folder, "", site->name, 0);
    for (size_t i = site->is_next ? from->next_folder : 0;
         alias == NULL && i < set->user_folders.count; i++)
        alias = try_header(set, set->user_folders.items[i], "/", site->name, i + 1);
    return alias != NULL ? alias : find_private_shim(set, site->name);
}

/* ---- Rewriting includes ------------------------------------------------- */

static void add_span(text_buffer *out, const char *start, const char *end) {
    text_add_bytes(out, start, (size_t)(end - start));
}

/* Stands in for text that is dropped, so that later lines keep their numbers. */
static void add_splices(text_buffer *out, const char *start, const char *end) {
    for (; start < end; start++) {
        if (*start == '\n') text_add(out, "\\\n");
    }
}

/* A computed __has_include gives no sign of what it looked for, so NVRTC has to look itself. */
static void let_nvrtc_search(source_set *set, const source_file *from) {
    set->is_uncertain = true;
    if (from->folder != NULL)
        string_list_add(&set->nvrtc_folders, from->folder[0] == '\0' ? "." : from->folder);
    for (size_t i = 0; i < set->user_folders.count; i++)
        string_list_add(&set->nvrtc_folders, set->user_folders.items[i]);
}

static void rewrite_site(source_set *set, size_t index, const include_site *site,
                         text_buffer *out) {
    const source_file from = set->files[index];
    text_add(out, site->is_test ? "__has_include" : "include");
    add_splices(out, site->start, site->keyword_end);
    add_span(out, site->keyword_end, site->operand);

    const char *alias = site->form == SITE_COMPUTED ? NULL : find_header(set, &from, site);
    if (alias != NULL) {
        text_printf(out, "\"%s\"", alias);
        add_splices(out, site->operand, site->end);
    } else if (site->form != SITE_COMPUTED) {
        add_span(out, site->operand, site->end);
    } else if (site->is_test) {
        let_nvrtc_search(set, &from);
    } else {
        set->has_computed_includes = true;
        text_printf(out, " " COMPUTED_MACRO "(%zu, ", index);
        add_span(out, site->operand, site->end);
        text_add(out, ")");
    }
}

/* Rewrites each file that is new, and so on for those that it brings in. */
static gpurt_status resolve_includes(source_set *set, error_info *error) {
    for (; set->resolved < set->count && !set->out_of_memory; set->resolved++) {
        size_t index = set->resolved;
        const char *rest = set->files[index].text;
        text_buffer out = {0};
        spell_file_start(&out, set->files[index].path);
        include_site site;
        for (scanner scan = scanner_start(rest); scanner_next(&scan, &site); rest = site.end) {
            add_span(&out, rest, site.start);
            rewrite_site(set, index, &site, &out);
        }
        text_add(&out, rest);
        set->files[index].text = keep_text(set, &out);
    }
    if (set->out_of_memory || set->user_folders.failed || set->nvrtc_folders.failed)
        return error_no_memory(error);
    return GPURT_OK;
}

/* ---- The set ------------------------------------------------------------ */

static bool is_toolkit_folder(const toolkit *kit, const char *folder) {
    struct stat wanted, own;
    if (stat(folder, &wanted) != 0) return false;
    for (size_t i = 0; i < kit->header_folder_count; i++) {
        if (stat(kit->header_folders[i], &own) == 0 && same_file(&wanted, &own)) return true;
    }
    return false;
}

/* The user's own copy of CCCL, say, must be the one that the toolkit's headers see as well. */
static void sort_folders(source_set *set, const string_list *folders, const toolkit *kit) {
    for (size_t i = 0; i < folders->count; i++) {
        const char *folder = folders->items[i];
        if (!is_system_header_folder(folder)) {
            string_list_add(&set->user_folders, folder);
        } else if (!is_toolkit_folder(kit, folder)) {
            string_list_add(&set->nvrtc_folders, folder);
            set->is_uncertain = true;
        }
    }
    for (size_t i = 0; i < kit->header_folder_count; i++)
        string_list_add(&set->nvrtc_folders, kit->header_folders[i]);
}

gpurt_status sources_gather(source_set *set, const jit_request *request,
                            const user_options *options, const toolkit *kit, arena *strings,
                            error_info *error) {
    set->strings = strings;
    set->no_source_include = options->no_source_include;
    sort_folders(set, &options->include_folders, kit);

    /* A relative --pre-include starts in the working directory, as it does for nvcc. */
    text_buffer text = {0};
    text_add(&text, "#define " COMPUTED_MACRO "(file, ...) <" COMPUTED_MARK "file __VA_ARGS__>\n");
    for (size_t i = 0; i < options->pre_includes.count; i++)
        text_printf(&text, "#include \"%s\"\n", options->pre_includes.items[i]);
    text_add(&text, "#include \"" NOWHERE "1\"\n");
    add_file(set, (source_file){.path = NOWHERE "options", .folder = ""}, &text);

    bool is_named = request->file_name != NULL && request->file_name[0] != '\0';
    spell_source(&text, request->source, strlen(request->source));
    add_file(set, is_named ? file_at(set, request->file_name) : (source_file){.path = PROGRAM_NAME},
             &text);
    return resolve_includes(set, error);
}

bool log_asks_for_computed_include(const char *log) {
    return strstr(log, COMPUTED_COMPLAINT) != NULL;
}

gpurt_status sources_learn(source_set *set, const char *log, bool *learned, error_info *error) {
    *learned = false;
    const char *complaint = strstr(log, COMPUTED_COMPLAINT);
    if (complaint == NULL || !set->has_computed_includes) return GPURT_OK;
    const char *start = strchr(complaint, '"') + 1;
    const char *end = memrchr(start, '"', strcspn(start, "\n"));
    if (end == NULL) return GPURT_OK;
    const char *alias = keep_bytes(set, start, (size_t)(end - start));
    if (set->out_of_memory) return error_no_memory(error);

    char *operand;
    size_t index = strtoul(alias + strlen(COMPUTED_MARK), &operand, 10);
    if (index >= set->count) return GPURT_OK;
    for (size_t i = 0; i < set->count; i++) {
        if (strcmp(set->files[i].alias, alias) == 0) return GPURT_OK;
    }

    /* The new file holds the include spelled out, on the line of the file that computed it. The
     * first '>' ended the alias, so one in the expansion has to be put back. */
    source_file file = set->files[index];
    file.alias = alias;
    file.identity = (struct stat){0};
    const char *line = complaint;
    while (line > log && line[-1] != '\n' && !(line[-1] == '(' && *line >= '1' && *line <= '9'))
        line--;
    operand += strspn(operand, " ");
    text_buffer text = {0};
    text_printf(&text, "#line %lu\n#include %s%s\n", MAX(strtoul(line, NULL, 10), 1), operand,
                operand[0] == '<' ? ">" : "");
    add_file(set, file, &text);
    *learned = true;
    return resolve_includes(set, error);
}

void sources_hash(const source_set *set, digest *sum) {
    for (size_t i = 0; i < set->count; i++) {
        digest_add_string(sum, set->files[i].alias);
        digest_add_string(sum, set->files[i].text);
    }
}

void sources_free(source_set *set) {
    free(set->files);
    string_list_free(&set->user_folders);
    string_list_free(&set->nvrtc_folders);
}
