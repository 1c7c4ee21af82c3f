#include "jit/toolkit.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jit/files.h"

#ifdef __aarch64__
#define CUDA_TARGET "sbsa-linux"
#else
#define CUDA_TARGET "x86_64-linux"
#endif

static const struct release {
    const char *file;
    uint32_t major, oldest_arch;
} releases[] = {{"libnvrtc.so.13", 13, 75}, {"libnvrtc.so.12", 12, 50}};

/* Each step of a search returns whether the search is over. */
typedef struct search {
    jit_target target;
    /* The first library that suits the target. Until there is one, the first that does not:
     * trying it gives the message that says why. */
    char library[PATH_MAX];
    bool out_of_memory;
} search;

/* ---- Looking in one place ----------------------------------------------- */

static bool ran_out_of_memory(search *search) {
    search->out_of_memory = true;
    return true;
}

static bool try_file(search *search, const char *path, const struct release *release) {
    if (access(path, R_OK) != 0) return false;
    jit_target target = search->target;
    bool suits = target.driver_version == 0 || (release->major <= target.driver_version / 1000 &&
                                                release->oldest_arch <= target.arch);
    if (suits || search->library[0] == '\0') path_format(search->library, "%s", path);
    return suits;
}

static bool try_folder(search *search, const char *root, const char *below) {
    for (size_t i = 0; i < COUNT_OF(releases); i++) {
        char path[PATH_MAX];
        if (path_format(path, "%s/%s/%s", root, below, releases[i].file) &&
            try_file(search, path, &releases[i]))
            return true;
    }
    return false;
}

/* A toolkit, a conda environment, a folder of NVIDIA's wheels, or a folder of libraries. */
static bool try_root(search *search, const char *root) {
    static const char *const layouts[] = {
        "lib64",
        "lib",
        ("targets/" CUDA_TARGET "/lib"),
        ".",
        "nvidia/cu13/lib",
        "nvidia/cuda_nvrtc/lib",
    };
    if (root == NULL || root[0] == '\0') return false;
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (try_folder(search, root, layouts[i])) return true;
    }
    return false;
}

/* The roots that match `pattern` below `prefix`, last name first: that is mostly the newest. */
static bool try_roots(search *search, const char *prefix, const char *pattern) {
    char path[PATH_MAX];
    if (prefix == NULL || prefix[0] == '\0' || !path_format(path, "%s/%s", prefix, pattern))
        return false;
    glob_t matches = {0};
    int result = glob(path, GLOB_BRACE, NULL, &matches);
    bool over = result == GLOB_NOSPACE && ran_out_of_memory(search);
    for (size_t i = result == 0 ? matches.gl_pathc : 0; i > 0 && !over; i--)
        over = try_root(search, matches.gl_pathv[i - 1]);
    globfree(&matches);
    return over;
}

static bool try_python_prefix(search *search, const char *prefix) {
    return try_roots(search, prefix, "lib/python3*/{site,dist}-packages");
}

static bool try_environment(search *search, const char *prefix) {
    return try_root(search, prefix) || try_python_prefix(search, prefix);
}

/* Cuts the last name off a path. False if it has only one. */
static bool go_up(char *path) {
    char *slash = strrchr(path, '/');
    if (slash == NULL || slash == path) return false;
    *slash = '\0';
    return true;
}

/* ---- The places, in order ----------------------------------------------- */

static bool try_cuda_home(search *search) {
    return try_root(search, secure_getenv("CUDA_HOME")) ||
           try_root(search, secure_getenv("CUDA_PATH"));
}

static bool try_library_path(search *search) {
    for (const char *at = secure_getenv("LD_LIBRARY_PATH"); at != NULL && *at != '\0';) {
        size_t length = strcspn(at, ":;");
        char folder[PATH_MAX];
        if (length > 0 && path_format(folder, "%.*s", (int)length, at) &&
            try_folder(search, folder, "."))
            return true;
        at += length + (at[length] != '\0');
    }
    return false;
}

static bool try_active_environments(search *search) {
    return try_python_prefix(search, secure_getenv("VIRTUAL_ENV")) ||
           try_environment(search, secure_getenv("CONDA_PREFIX"));
}

/* The loader knows a program only by the name that it was started with. */
static bool find_own_file(char path[PATH_MAX]) {
    Dl_info self;
    if (dladdr(releases, &self) == 0) return false;
    if (strcmp(self.dli_fname, program_invocation_name) == 0)
        return realpath("/proc/self/exe", path) != NULL;
    return self.dli_fname[0] == '/' && path_format(path, "%s", self.dli_fname);
}

/* Beside this library, or beside the Python package or the `bin` folder that holds it. */
static bool try_own_installation(search *search) {
    char path[PATH_MAX];
    return find_own_file(path) && go_up(path) &&
           (try_folder(search, path, ".") || (go_up(path) && try_root(search, path)));
}

/* Every format of the loader's cache holds the paths of its libraries as plain strings. */
static bool try_loader_cache(search *search) {
    int fd = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    struct stat info;
    size_t size = fstat(fd, &info) == 0 ? (size_t)info.st_size : 0;
    char *bytes = file_read(fd, &size);
    bool over = bytes == NULL && errno == ENOMEM && ran_out_of_memory(search);
    close(fd);

    for (size_t i = 0; bytes != NULL && i < COUNT_OF(releases) && !over; i++) {
        const char *file = releases[i].file;
        for (const char *at = bytes;
             !over && (at = memmem(at, size - (size_t)(at - bytes), file, strlen(file) + 1));
             at++) {
            const char *path = at;
            while (path > bytes && path[-1] != '\0') path--;
            over = path[0] == '/' && try_file(search, path, &releases[i]);
        }
    }
    free(bytes);
    return over;
}

static bool try_usual_folders(search *search) {
    return try_root(search, "/usr/local/cuda") || try_root(search, "/opt/cuda") ||
           try_roots(search, "/usr/local", "cuda-*") ||
           try_roots(search, "/usr/lib", "*-linux-gnu");
}

/* Wheels installed for the running interpreter, for the user, or for the system. */
static bool try_python_installations(search *search) {
    char program[PATH_MAX] = "", user[PATH_MAX];
    const char *home = secure_getenv("HOME");
    return (readlink("/proc/self/exe", program, sizeof program - 1) > 0 && go_up(program) &&
            go_up(program) && try_python_prefix(search, program)) ||
           (home != NULL && path_format(user, "%s/.local", home) &&
            try_python_prefix(search, user)) ||
           try_python_prefix(search, "/usr/local");
}

static gpurt_status find_library(search *search, error_info *error) {
    static bool (*const places[])(struct search *) = {
        try_cuda_home,    try_library_path,  try_active_environments,  try_own_installation,
        try_loader_cache, try_usual_folders, try_python_installations,
    };
    const char *setting = secure_getenv("GPURT_NVRTC");
    bool is_set = setting != NULL && setting[0] != '\0';
    struct stat info;
    if (!is_set) {
        for (size_t i = 0; i < COUNT_OF(places) && !places[i](search); i++) continue;
    } else if (stat(setting, &info) == 0 && S_ISREG(info.st_mode)) {
        path_format(search->library, "%s", setting);
    } else {
        try_environment(search, setting);
    }

    if (search->out_of_memory) return error_no_memory(error);
    if (search->library[0] != '\0') return GPURT_OK;
    if (is_set)
        return error_set(error, GPURT_ERROR_UNAVAILABLE,
                         "no NVRTC library at GPURT_NVRTC=%s: set it to libnvrtc.so.13 or "
                         "libnvrtc.so.12, or to a CUDA toolkit's folder, or unset it to search",
                         setting);
    return error_set(error, GPURT_ERROR_UNAVAILABLE,
                     "no NVRTC library found (tried libnvrtc.so.13, libnvrtc.so.12): install the "
                     "CUDA toolkit, or `pip install nvidia-cuda-nvrtc nvidia-cuda-runtime "
                     "nvidia-cuda-cccl nvidia-cuda-crt`, or set CUDA_HOME or GPURT_NVRTC");
}

/* ---- The headers beside the library ------------------------------------- */

static bool holds_cuda_headers(const char *folder) {
    return folder_holds(folder, "cuda_fp16.h") || folder_holds(folder, "cuda/std/version") ||
           folder_holds(folder, "crt/host_defines.h");
}

bool is_system_header_folder(const char *folder) {
    return holds_cuda_headers(folder) || folder_holds(folder, "stdc-predef.h");
}

/* Returns the path without links and dots, so that one file has one identity. */
static gpurt_status identify(toolkit *kit, const char *path, arena *strings, const char **out,
                             error_info *error) {
    char real[PATH_MAX];
    struct stat info;
    if (realpath(path, real) == NULL || stat(real, &info) != 0)
        return error_set(error, GPURT_ERROR_UNAVAILABLE, "cannot use %s for NVRTC: %s", path,
                         strerror(errno));
    const uint64_t facts[] = {info.st_ino, (uint64_t)info.st_size, (uint64_t)info.st_mtim.tv_sec,
                              (uint64_t)info.st_mtim.tv_nsec};
    digest_add_string(&kit->identity, real);
    digest_add(&kit->identity, facts, sizeof facts);
    *out = arena_string(strings, real, strlen(real));
    return *out == NULL ? error_no_memory(error) : GPURT_OK;
}

/* The first layout of which anything is there is the library's own. */
static gpurt_status find_headers(toolkit *kit, arena *strings, error_info *error) {
    static const char *const layouts[][TOOLKIT_MAX_HEADER_FOLDERS] = {
        /* conda, where lib/ may hold a copy of the library rather than a link. */
        {("../targets/" CUDA_TARGET "/include/cccl"), ("../targets/" CUDA_TARGET "/include")},
        /* The wheels of CUDA 12, a folder each. */
        {"../../cuda_cccl/include", "../../cuda_runtime/include", "../../cuda_nvcc/include"},
        /* The toolkit, and the wheels of CUDA 13. */
        {"../include/cccl", "../include"},
        /* Debian and Ubuntu. */
        {"../../include/cccl", "../../include"},
    };
    for (size_t i = 0; i < COUNT_OF(layouts) && kit->header_folder_count == 0; i++) {
        for (size_t j = 0; j < COUNT_OF(layouts[i]) && layouts[i][j] != NULL; j++) {
            char path[PATH_MAX];
            if (!path_format(path, "%s/%s", kit->folder, layouts[i][j]) ||
                !holds_cuda_headers(path))
                continue;
            const char **folder = &kit->header_folders[kit->header_folder_count++];
            gpurt_status status = identify(kit, path, strings, folder, error);
            if (status != GPURT_OK) return status;
        }
    }
    return GPURT_OK;
}

gpurt_status toolkit_find(jit_target target, arena *strings, toolkit *out, error_info *error) {
    *out = (toolkit){0};
    search search = {.target = target};
    gpurt_status status = find_library(&search, error);
    if (status == GPURT_OK) status = identify(out, search.library, strings, &out->library, error);
    if (status != GPURT_OK) return status;
    size_t folder_length = (size_t)(strrchr(out->library, '/') - out->library);
    out->folder = arena_string(strings, out->library, folder_length);
    return out->folder == NULL ? error_no_memory(error) : find_headers(out, strings, error);
}
