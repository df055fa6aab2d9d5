#include "tools/launch/program/preload.h"

#include <string.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "tools/command/command.h"

#define RUNTIME_LIBRARY "libopenpop.so"
/* Keeps LLVM's runtime out of programs that clang built. */
#define CLANG_LIBRARY "libomp.so.5"

/* Either part may be NULL or empty. */
static void set_list(const char *name, const char *first, const char *second)
{
    first = first ? first : "";
    second = second ? second : "";
    char *list = command_format("%s%s%s", first, *first && *second ? ":" : "", second);
    command_set_variable(name, list);
    free(list);
}

static bool has_library(const char *folder, const char *name)
{
    char *path = command_format("%s/%s", folder, name);
    bool found = access(path, R_OK) == 0;
    free(path);
    return found;
}

/* Relative to the command first, so that an installation can be moved and a build tree runs in place. */
char *program_preload_folder(void)
{
    static const char *const relative[] = {RUNTIME_FROM_BINDIR, "../lib/openpop"};
    char *home = realpath("/proc/self/exe", NULL);
    char *folder = NULL;
    if (home)
        *strrchr(home, '/') = '\0';
    for (size_t i = 0; home && !folder && i < BASE_COUNT(relative); i++) {
        char *candidate = command_format("%s/%s", home, relative[i]);
        if (has_library(candidate, RUNTIME_LIBRARY))
            folder = realpath(candidate, NULL);
        free(candidate);
    }
    if (!folder && !has_library(RUNTIMEDIR, RUNTIME_LIBRARY))
        COMMAND_FAIL("cannot find %s in %s/%s or in %s", RUNTIME_LIBRARY,
                     home ? home : "the command's folder", RUNTIME_FROM_BINDIR, RUNTIMEDIR);
    free(home);
    return folder ? folder : command_format("%s", RUNTIMEDIR);
}

/* The loader only warns of a preload that it cannot open, so each is checked here. */
static void preload(const char *const names[], size_t count)
{
    char *folder = program_preload_folder();
    /* LD_PRELOAD has no quoting and splits at spaces. LD_LIBRARY_PATH splits at semicolons instead. */
    bool by_search = strchr(folder, ' ');
    if (strchr(folder, ':') || (by_search && strchr(folder, ';')))
        COMMAND_FAIL("the loader cannot preload from '%s': move it to a path without ':' and ';'", folder);
    const char *searched = getenv("LD_LIBRARY_PATH");
    size_t length = strlen(folder);
    if (by_search &&
        !(searched && strcspn(searched, ":") == length && strncmp(searched, folder, length) == 0))
        set_list("LD_LIBRARY_PATH", folder, searched);
    while (count-- > 0) {
        if (!has_library(folder, names[count]))
            COMMAND_FAIL("cannot read %s/%s: the installation is incomplete", folder, names[count]);
        char *path = command_format("%s/%s", folder, names[count]);
        set_list("LD_PRELOAD", by_search ? names[count] : path, getenv("LD_PRELOAD"));
        free(path);
    }
    free(folder);
}

static bool is_our_preload(const char *item, const char *folder)
{
    static const char *const names[] = {JOB_LAUNCH_NODE_LIBRARY, JOB_LAUNCH_MALLOC_LIBRARY, RUNTIME_LIBRARY,
                                        CLANG_LIBRARY};
    size_t length = strlen(folder);
    if (strncmp(item, folder, length) == 0 && item[length] == '/')
        item += length + 1;
    for (size_t i = 0; i < BASE_COUNT(names); i++) {
        if (strcmp(item, names[i]) == 0)
            return true;
    }
    return false;
}

void program_preload_reset(void)
{
    unsetenv(JOB_LAUNCH_VARIABLE);
    unsetenv(JOB_LAUNCH_SUPERVISOR_VARIABLE);
    const char *preloads = getenv("LD_PRELOAD");
    if (!preloads)
        return;
    char *folder = program_preload_folder(), *items = command_format("%s", preloads);
    unsetenv("LD_PRELOAD");
    for (char *rest = items, *item; (item = strsep(&rest, ": "));) {
        if (*item && !is_our_preload(item, folder))
            set_list("LD_PRELOAD", getenv("LD_PRELOAD"), item);
    }
    free(items);
    free(folder);
}

void program_preload_runtime(void)
{
    static const char *const names[] = {RUNTIME_LIBRARY, CLANG_LIBRARY};
    preload(names, BASE_COUNT(names));
}

void program_preload_before_asan(void)
{
    set_list("ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS"));
}

void program_preload_job(const struct program_inspection *program, int descriptor, const char *supervisor)
{
    static const char *const names[] = {JOB_LAUNCH_NODE_LIBRARY, JOB_LAUNCH_MALLOC_LIBRARY};
    program_preload_runtime();
    preload(names, program->has_allocator ? 1 : BASE_COUNT(names));
    /* With rseq the kernel writes to a thread's TLS, which may be on another node. The last entry wins. */
    set_list("GLIBC_TUNABLES", getenv("GLIBC_TUNABLES"), JOB_LAUNCH_TUNABLE);
    program_preload_set_job(descriptor);
    /* Only a program without OpenMP can be a wrapper, whose children need the supervisor. */
    if (!program->openmp)
        command_set_variable(JOB_LAUNCH_SUPERVISOR_VARIABLE, supervisor);
}

void program_preload_set_job(int descriptor)
{
    char *number = command_format("%d", descriptor);
    command_set_variable(JOB_LAUNCH_VARIABLE, number);
    free(number);
}
