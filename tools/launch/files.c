#include "tools/launch/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "tools/command/command.h"

static bool is_inherited(const char *path)
{
    glob_t descriptors = {0};
    bool found = false;
    if (glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &descriptors) == 0) {
        for (size_t i = 0; i < descriptors.gl_pathc && !found; i++)
            found = command_is_same_file(descriptors.gl_pathv[i], path);
    }
    globfree(&descriptors);
    return found;
}

void launch_empty_file(const char *contents, const char *path, mode_t rights, const struct program *program)
{
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (command_is_same_file(program->path, path))
        COMMAND_FAIL("cannot write %s to '%s': that is the program", contents, path);
    /* A name such as /dev/stdout or /dev/fd/3 may stand for a log with other output in it. */
    if (exists && is_inherited(path))
        return;
    /* Opening and closing a pipe would end its reader's input. */
    if (exists && S_ISFIFO(file.st_mode) && eaccess(path, W_OK) == 0)
        return;
    int fd = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, rights);
    bool has_contents = exists && S_ISREG(file.st_mode);
    if (fd >= 0 && has_contents && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        COMMAND_FAIL("cannot write %s to '%s': another process is writing it", contents, path);
    mode_t excess = has_contents ? file.st_mode & DEFFILEMODE & ~rights : 0;
    if (fd >= 0 && excess && fchmod(fd, file.st_mode & rights) != 0)
        COMMAND_FAIL("cannot keep other users from %s in '%s': %s", contents, path, strerror(errno));
    if (fd < 0 || (has_contents && ftruncate(fd, 0) != 0))
        COMMAND_FAIL("cannot write %s to '%s': %s", contents, path, strerror(errno));
    close(fd);
}

/* The program may change its working directory. */
static void make_absolute(const char *variable, const char *path)
{
    if (!path)
        return;
    char *absolute = base_file_absolute(path);
    if (!absolute)
        COMMAND_FAIL("cannot tell where '%s' is: %s", path, strerror(errno));
    command_set_variable(variable, absolute);
    free(absolute);
}

void launch_prepare_files(const struct settings *settings, const struct program *program)
{
    struct stat file;
    const char *remembered = settings->remember_file;
    if (command_is_same_file(program->path, remembered))
        COMMAND_FAIL("cannot keep decisions in '%s': that is the program", remembered);
    if (settings->stats_file)
        launch_empty_file("statistics", settings->stats_file, DEFFILEMODE, program);
    /* A trace holds the command line and words of the stacks. */
    if (settings->trace_file)
        launch_empty_file("the trace", settings->trace_file, S_IRUSR | S_IWUSR, program);
    if (settings->trace_file && command_is_same_file(settings->stats_file, settings->trace_file) &&
        stat(settings->trace_file, &file) == 0 && S_ISREG(file.st_mode))
        COMMAND_FAIL("cannot write both statistics and the trace to '%s'", settings->trace_file);
    make_absolute("OPENPOP_TRACE", settings->trace_file);
    make_absolute("OPENPOP_STATS", settings->stats_file);
    make_absolute("OPENPOP_CALIBRATION", settings->calibration_file);
    make_absolute("OPENPOP_REMEMBER", remembered);
}
