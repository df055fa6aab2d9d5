#include "tools/launch/inspection.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/launch/binary.h"
#include "tools/launch/environment.h"

/* Linux's limits on "#!": execve(2). */
#define LINE_SIZE 256
#define MOST_SCRIPTS 4

static const struct inspection_obstacle foreign = {"it is not an ELF program for this architecture",
                                                   "Build it for this machine, or begin a script with #!."};
static const struct inspection_obstacle privileged = {
    "it is setuid, setgid or has capabilities, so the loader preloads nothing",
    "Run a copy that has no such privileges."};
static const struct inspection_obstacle self_contained = {
    "it is statically linked", "Link it again without -static, so that its OpenMP runtime can be replaced."};
static const struct inspection_obstacle unreadable = {"its file cannot be read",
                                                      "Give yourself leave to read it."};
static const struct inspection_obstacle other_loader = {"its loader is not glibc's", "Build it with glibc."};
static const struct inspection_obstacle idle_loader = {"it is a loader with no program to run",
                                                       "Check the program that it is to run instead."};
static const struct inspection_obstacle sanitized = {
    "it uses a sanitizer, whose memory cannot be shared",
    "It runs on one node as it is. For several, build it without -fsanitize; undefined may stay."};
static const struct inspection_obstacle debugger = {"it is a debugger or tracer (it calls ptrace)",
                                                    "It runs on one node, and so does what it starts."};

static const struct inspection_obstacle container = {
    "it changes namespaces, which a process with the job's threads cannot do", "Put 'openpop run' after it."};

static size_t count_of(char *const *list)
{
    size_t count = 0;
    while (list[count])
        count++;
    return count;
}

/* Replaces a script by its interpreter, as the kernel does. */
static bool follow_script(struct program *program)
{
    char line[LINE_SIZE] = "";
    struct binary file;
    binary_open(&file, program->path);
    memcpy(line, file.bytes, BASE_MIN(file.size, sizeof line - 1));
    binary_close(&file);
    if (strncmp(line, "#!", 2) != 0)
        return false;
    char *end = line + strcspn(line, "\n");
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    *end = '\0';
    char *rest = line + 2 + strspn(line + 2, " \t"), *interpreter = strsep(&rest, " \t");
    size_t count = count_of(program->argv);
    char **argv = base_alloc(count + 3, sizeof *argv), **next = argv;
    *next++ = base_copy_string(interpreter);
    if (rest)
        *next++ = base_copy_string(rest + strspn(rest, " \t"));
    *next++ = program->path;
    memcpy(next, program->argv + 1, count * sizeof *argv);
    *program =
        (struct program){command_format("%s%s", strchr(interpreter, '/') ? "" : "./", interpreter), argv};
    return true;
}

/* What `ld.so OPTION... PROGRAM` runs; or NULL. */
static char *loaded_by(char **argv)
{
    static const char *const with_value[] = {
        "--library-path",         "--inhibit-rpath",    "--audit", "--preload", "--argv0",
        "--glibc-hwcaps-prepend", "--glibc-hwcaps-mask"};
    for (argv++; *argv && strncmp(*argv, "--", 2) == 0; argv++) {
        bool takes_value = false;
        for (size_t i = 0; i < BASE_COUNT(with_value); i++)
            takes_value |= strcmp(*argv, with_value[i]) == 0;
        if (takes_value ? !*++argv : strcmp(*argv, "--inhibit-cache") != 0)
            return NULL;
    }
    return *argv;
}

static bool is_loader(const char *path)
{
    struct binary file;
    binary_open(&file, path);
    bool found = !binary_loader(&file) && binary_exports(&file, "_rtld_global");
    binary_close(&file);
    return found;
}

static struct inspection find_executable(const struct program *program)
{
    struct inspection found = {.image = *program};
    for (int depth = 0; depth < MOST_SCRIPTS && follow_script(&found.image); depth++)
        found.is_script = true;
    found.executable = is_loader(found.image.path) ? loaded_by(found.image.argv) : found.image.path;
    return found;
}

static bool has_privileges(const char *path)
{
    struct stat file;
    return (stat(path, &file) == 0 && (file.st_mode & (S_ISUID | S_ISGID))) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

static const struct inspection_obstacle *obstacle_to_preload(const struct inspection *found,
                                                             const struct binary *file)
{
    const char *loader = binary_loader(file);
    if (!binary_is_native(file))
        return &foreign;
    if (has_privileges(found->image.path))
        return &privileged;
    if (!loader)
        return &self_contained;
    /* Asking another kind for the libraries would run the program. Of a missing one, exec tells. */
    return access(loader, F_OK) == 0 && !is_loader(loader) ? &other_loader : NULL;
}

static bool is_sanitizer(const struct binary *library)
{
    return binary_exports(library, "__asan_init") || binary_exports(library, "__tsan_init") ||
           binary_exports(library, "__lsan_init");
}

/* One that is linked in may export nothing, but it starts before all else and reads its options. */
static bool contains_sanitizer(const struct binary *file)
{
    static const char *const variables[] = {"ASAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS"};
    for (size_t i = 0; binary_has_preinit(file) && i < BASE_COUNT(variables); i++) {
        if (binary_has_string(file, variables[i]))
            return true;
    }
    return binary_exports(file, "__msan_init") || is_sanitizer(file);
}

bool inspection_is_openmp_library(const char *name)
{
    static const char *const starts[] = {"libgomp", "libomp.", "libomp-", "libiomp5", "libopenpop.so"};
    for (size_t i = 0; i < BASE_COUNT(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static void inspect_libraries(struct inspection *found)
{
    for (char **path = inspection_libraries(&found->image); *path; path++) {
        struct binary library;
        binary_open(&library, *path);
        if (is_sanitizer(&library))
            found->obstacle = &sanitized;
        found->has_openmp |= inspection_is_openmp_library(basename(*path));
        found->has_allocator |= binary_exports(&library, "malloc") &&
                                !binary_exports(&library, "gnu_get_libc_version") &&
                                !binary_exports(&library, "_rtld_global");
        binary_close(&library);
    }
}

static const struct inspection_obstacle *obstacle_in_wrapper(const struct binary *file)
{
    if (binary_imports(file, "ptrace"))
        return &debugger;
    /* An interpreter offers every call, and may open an OpenMP library itself. */
    bool moves = binary_imports(file, "unshare") || binary_imports(file, "setns");
    return moves && !binary_imports(file, "dlopen") ? &container : NULL;
}

struct inspection inspection_make(const struct program *program)
{
    struct inspection found = find_executable(program);
    struct binary file;
    if (!found.executable || !binary_open(&file, found.executable)) {
        found.obstacle = found.executable ? &unreadable : &idle_loader;
        return found;
    }
    found.obstacle = obstacle_to_preload(&found, &file);
    found.is_loadable = !found.obstacle;
    if (found.is_loadable) {
        inspect_libraries(&found);
        if (contains_sanitizer(&file))
            found.obstacle = &sanitized;
        else if (!found.has_openmp && !found.obstacle)
            found.obstacle = obstacle_in_wrapper(&file);
    }
    binary_close(&file);
    return found;
}

bool inspection_needs_asan(const struct program *program)
{
    struct binary file;
    binary_open(&file, program->path);
    bool needs = binary_imports(&file, "__asan_init");
    binary_close(&file);
    return needs;
}

/* As ldd does: the loader lists the libraries, and runs none of their code or the program's. */
static FILE *start_listing(const struct program *image, pid_t *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || (*child = fork()) < 0)
        COMMAND_FAIL("cannot list the libraries of '%s': %s", image->path, strerror(errno));
    if (*child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
        unsetenv("LD_WARN");
        command_set_variable("LD_TRACE_LOADED_OBJECTS", "1");
        program_exec(image, true);
    }
    close(ends[1]);
    FILE *listing = fdopen(ends[0], "r");
    if (!listing)
        COMMAND_FAIL("out of memory");
    return listing;
}

/* A line is "NAME => PATH (0xADDRESS)", "PATH (0xADDRESS)" or "NAME => not found". NULL for the vDSO. */
static char *file_in(char *line)
{
    line += strspn(line, "\t");
    char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
    if (arrow && strcmp(arrow, " => not found\n") == 0) {
        *arrow = '\0';
        return line;
    }
    if (!address || address == line)
        return NULL;
    address[-1] = '\0';
    return arrow ? arrow + strlen(" => ") : strchr(line, '/') ? line : NULL;
}

static bool is_child_signal_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCHLD) == 1;
}

char **inspection_libraries(const struct program *image)
{
    bool was_pending = is_child_signal_pending();
    size_t count = 0, capacity = 0;
    char **paths = base_alloc(1, sizeof *paths), *line = NULL;
    pid_t child;
    FILE *listing = start_listing(image, &child);
    while (getline(&line, &capacity, listing) > 0) {
        const char *path = file_in(line);
        if (!path)
            continue;
        paths = base_resize(paths, count + 2, sizeof *paths);
        paths[count++] = base_copy_string(path);
        paths[count] = NULL;
    }
    free(line);
    (void)fclose(listing);
    waitpid(child, NULL, 0);
    /* If the caller blocks SIGCHLD, the program would find this one. */
    if (!was_pending && is_child_signal_pending()) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, SIGCHLD);
        sigtimedwait(&only, NULL, &(struct timespec){0});
    }
    return paths;
}
