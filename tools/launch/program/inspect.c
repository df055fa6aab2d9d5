#include "tools/launch/program/inspect.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/command/command.h"
#include "tools/command/process.h"
#include "tools/launch/program/elf.h"

/* Linux's limits on "#!": execve(2). */
#define LINE_SIZE 256
#define MOST_SCRIPTS 4

#define DEFAULT_LINE "#!/bin/sh"

static const struct program_obstacle foreign = {"it is not an ELF program for this architecture",
                                                "Build it for this machine."};
static const struct program_obstacle privileged = {
    "it is setuid, setgid or has capabilities, so the loader preloads nothing",
    "Run a copy that has no such privileges."};
static const struct program_obstacle self_contained = {
    "it is statically linked", "Link it again without -static, so that its OpenMP runtime can be replaced."};
static const struct program_obstacle unreadable = {"its file cannot be read",
                                                   "Give yourself permission to read it."};
static const struct program_obstacle other_loader = {"its loader is not glibc's", "Build it with glibc."};
static const struct program_obstacle idle_loader = {"it is a loader with no program to run",
                                                    "Check the program that it is to run instead."};
static const struct program_obstacle sanitized = {
    "it uses a sanitizer, whose memory cannot be shared",
    "It runs on one node as it is. For several, build it without -fsanitize; undefined may stay."};
static const struct program_obstacle debugger = {"it is a debugger or tracer (it calls ptrace)",
                                                 "It runs on one node, and so does what it starts."};

static const struct program_obstacle container = {
    "it changes namespaces, which a process with the job's threads cannot do", "Put 'openpop run' after it."};

/* Replaces a script by its interpreter, as the kernel does. execvp hands text without "#!" to the shell. */
static bool follow_script(struct program *program, bool by_execvp)
{
    char line[LINE_SIZE] = "";
    struct program_elf file;
    program_elf_open(&file, program->path);
    memcpy(line, file.bytes, BASE_MIN(file.size, sizeof line - 1));
    bool is_text = *line && strlen(line) == BASE_MIN(file.size, sizeof line - 1);
    program_elf_close(&file);
    if (strncmp(line, "#!", 2) != 0) {
        if (!by_execvp || !is_text)
            return false;
        memcpy(line, DEFAULT_LINE, sizeof DEFAULT_LINE);
    }
    char *end = line + strcspn(line, "\n");
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    *end = '\0';
    char *rest = line + 2 + strspn(line + 2, " \t"), *interpreter = strsep(&rest, " \t");
    size_t count = command_list_length(program->argv);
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
    struct program_elf file;
    program_elf_open(&file, path);
    bool found = !program_elf_loader(&file) && program_elf_exports(&file, "_rtld_global");
    program_elf_close(&file);
    return found;
}

static struct program_inspection find_executable(const struct program *program)
{
    struct program_inspection found = {.image = *program};
    for (int depth = 0; depth < MOST_SCRIPTS && follow_script(&found.image, depth == 0); depth++)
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

static const struct program_obstacle *obstacle_to_preload(const struct program_inspection *found,
                                                          const struct program_elf *file)
{
    const char *loader = program_elf_loader(file);
    if (!program_elf_is_native(file))
        return &foreign;
    if (has_privileges(found->image.path))
        return &privileged;
    if (!loader)
        return &self_contained;
    /* Another loader would run the program when it is asked to list the libraries. exec reports a missing
     * one. */
    return access(loader, F_OK) == 0 && !is_loader(loader) ? &other_loader : NULL;
}

static bool is_sanitizer(const struct program_elf *library)
{
    return program_elf_exports(library, "__asan_init") || program_elf_exports(library, "__tsan_init") ||
           program_elf_exports(library, "__lsan_init");
}

/* A statically linked sanitizer may export nothing. It still has a preinit function, and the name of its
 * options. */
static bool contains_sanitizer(const struct program_elf *file)
{
    static const char *const variables[] = {"ASAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS"};
    for (size_t i = 0; program_elf_has_preinit(file) && i < BASE_COUNT(variables); i++) {
        if (program_elf_has_string(file, variables[i]))
            return true;
    }
    return program_elf_exports(file, "__msan_init") || is_sanitizer(file);
}

/* `starts` ends with NULL. */
static bool has_name(const char *path, const char *const *starts)
{
    while (*starts && !command_starts_with(basename(path), *starts))
        starts++;
    return *starts;
}

static void inspect_libraries(struct program_inspection *found)
{
    static const char *const openmp[] = {"libgomp", "libomp.", "libomp-", "libiomp5", "libopenpop.so", NULL};
    static const char *const mpi[] = {"libmpi.so", "libmpi_", "libmpich", NULL};
    for (char **path = program_libraries(&found->image); *path; path++) {
        struct program_elf library;
        program_elf_open(&library, *path);
        if (is_sanitizer(&library))
            found->obstacle = &sanitized;
        if (!found->openmp && has_name(*path, openmp))
            found->openmp = *path;
        if (!found->mpi && has_name(*path, mpi))
            found->mpi = *path;
        found->has_allocator |= program_elf_exports(&library, "malloc") &&
                                !program_elf_exports(&library, "gnu_get_libc_version") &&
                                !program_elf_exports(&library, "_rtld_global");
        program_elf_close(&library);
    }
}

static const struct program_obstacle *obstacle_in_wrapper(const struct program_elf *file)
{
    if (program_elf_imports(file, "ptrace"))
        return &debugger;
    /* One that also imports dlopen is taken for an interpreter. That imports every call, and may open an
     * OpenMP library. */
    bool moves = program_elf_imports(file, "unshare") || program_elf_imports(file, "setns");
    return moves && !program_elf_imports(file, "dlopen") ? &container : NULL;
}

struct program_inspection program_inspect(const struct program *program)
{
    struct program_inspection found = find_executable(program);
    struct program_elf file;
    if (!found.executable || !program_elf_open(&file, found.executable)) {
        found.obstacle = found.executable ? &unreadable : &idle_loader;
        return found;
    }
    found.obstacle = obstacle_to_preload(&found, &file);
    found.is_loadable = !found.obstacle;
    if (found.is_loadable) {
        inspect_libraries(&found);
        if (contains_sanitizer(&file))
            found.obstacle = &sanitized;
        else if (!found.openmp && !found.obstacle)
            found.obstacle = obstacle_in_wrapper(&file);
    }
    program_elf_close(&file);
    return found;
}

bool program_needs_asan(const struct program *program)
{
    struct program_elf file;
    program_elf_open(&file, program->path);
    bool needs = program_elf_imports(&file, "__asan_init");
    program_elf_close(&file);
    return needs;
}

/* As under ldd, the loader then lists the libraries, and runs none of their code or the program's. */
static void ask_for_list(void)
{
    unsetenv("LD_WARN");
    command_set_variable("LD_TRACE_LOADED_OBJECTS", "1");
}

/* After a tab, a line has "NAME => PATH (0xADDRESS)", "PATH (0xADDRESS)" or "NAME => not found". Returns NULL
 * for the vDSO, and for the loader's error messages. */
static char *file_in(char *line)
{
    if (*line++ != '\t')
        return NULL;
    char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
    if (arrow && strcmp(arrow, " => not found") == 0) {
        *arrow = '\0';
        return line;
    }
    if (!address || address == line)
        return NULL;
    address[-1] = '\0';
    return arrow ? arrow + strlen(" => ") : strchr(line, '/') ? line : NULL;
}

char **program_libraries(const struct program *image)
{
    char *listing = command_capture(image->path, image->argv, ask_for_list).text;
    size_t count = 0;
    char **paths = base_alloc(1, sizeof *paths);
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        const char *path = file_in(line);
        if (!path)
            continue;
        paths = base_resize(paths, count + 2, sizeof *paths);
        paths[count++] = base_copy_string(path);
        paths[count] = NULL;
    }
    free(listing);
    return paths;
}
