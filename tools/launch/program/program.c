#include "tools/launch/program/program.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "tools/command/command.h"
#include "tools/command/process.h"

#define DEFAULT_PATH "/bin:/usr/bin"

static int status_for(int cause)
{
    return cause == ENOENT ? COMMAND_NOT_FOUND : COMMAND_CANNOT_RUN;
}

/* Returns 0 or an errno. */
static int check_executable(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return errno;
    if (!S_ISREG(file.st_mode))
        return S_ISDIR(file.st_mode) ? EISDIR : EACCES;
    return eaccess(path, X_OK) == 0 ? 0 : errno;
}

/* Returns 0 and sets `found`, or returns an errno. */
static int search_path(const char *name, char **found)
{
    const char *path = getenv("PATH");
    char *folders = base_copy_string(path ? path : DEFAULT_PATH);
    int cause = ENOENT;
    for (char *rest = folders; rest && cause;) {
        const char *folder = strsep(&rest, ":");
        char *candidate = command_format("%s/%s", *folder ? folder : ".", name);
        int error = check_executable(candidate);
        /* EACCES may also come from a folder that is closed to us. */
        if (error == 0 || (error == EACCES && access(candidate, F_OK) == 0))
            cause = error;
        if (error == 0)
            *found = candidate;
        else
            free(candidate);
    }
    free(folders);
    return cause;
}

struct program program_find(char **argv)
{
    struct program program = {argv[0], argv};
    bool is_path = strchr(argv[0], '/');
    int cause = is_path ? check_executable(argv[0]) : search_path(argv[0], &program.path);
    if (!cause)
        return program;
    if (is_path || cause != ENOENT)
        base_warn("cannot run '%s': %s", argv[0], strerror(cause));
    else if (check_executable(argv[0]) == 0)
        base_warn("cannot find '%s' in PATH: for the one in this folder, use './%s'", argv[0], argv[0]);
    else
        base_warn("cannot find '%s' in PATH", argv[0]);
    exit(status_for(cause));
}

char *program_path(const char *name)
{
    char *found = NULL;
    if (!strchr(name, '/'))
        search_path(name, &found);
    else if (check_executable(name) == 0)
        found = base_copy_string(name);
    return found;
}

void program_exec(const struct program *program, bool quiet)
{
    command_restore_descriptor_limit();
    /* Unlike execv, this hands a script without "#!" to the shell. */
    execvp(program->path, program->argv);
    int cause = errno;
    if (!quiet)
        base_warn("cannot run '%s': %s", program->argv[0],
                  cause == ENOENT ? "its interpreter is missing" : strerror(cause));
    _exit(status_for(cause));
}
