/* `openpop run`: decides where the program runs, and picks the launcher. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "command.h"
#include "environment.h"
#include "local.h"
#include "node.h"
#include "options.h"
#include "origin.h"
#include "ssh.h"
#include "system.h"
#include "tasks.h"

static bool is_same_file(const char *path, const struct stat *file)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_inherited(const struct stat *file)
{
    glob_t descriptors = {0};
    bool found = false;
    if (glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &descriptors) == 0) {
        for (size_t i = 0; i < descriptors.gl_pathc && !found; i++)
            found = is_same_file(descriptors.gl_pathv[i], file);
    }
    globfree(&descriptors);
    return found;
}

/* Emptied now, so that a bad name costs no run and a failed run leaves no old figures. */
static void empty_file(const char *contents, const char *path, const struct program *program)
{
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (exists && is_same_file(program->path, &file))
        COMMAND_FAIL("cannot write %s to '%s': that is the program", contents, path);
    /* A name such as /dev/stdout or /dev/fd/3 may stand for a log with other output in it. */
    if (exists && is_inherited(&file))
        return;
    /* Opening and closing a pipe would end its reader's input. */
    if (exists && S_ISFIFO(file.st_mode) && eaccess(path, W_OK) == 0)
        return;
    int fd = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, DEFFILEMODE);
    bool has_contents = exists && S_ISREG(file.st_mode);
    if (fd >= 0 && has_contents && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        COMMAND_FAIL("cannot write %s to '%s': another process is writing it", contents, path);
    if (fd < 0 || (has_contents && ftruncate(fd, 0) != 0))
        COMMAND_FAIL("cannot write %s to '%s': %s", contents, path, strerror(errno));
    close(fd);
}

/* The program may change its working directory. */
static void anchor_file(const char *variable, const char *path)
{
    if (!path)
        return;
    char *absolute = base_file_absolute(path);
    if (!absolute)
        COMMAND_FAIL("cannot tell where '%s' is: %s", path, strerror(errno));
    environment_set(variable, absolute);
    free(absolute);
}

static void prepare_files(const struct settings *settings, const struct program *program)
{
    struct stat file;
    const char *remembered = settings->remember_file;
    if (remembered && stat(remembered, &file) == 0 && is_same_file(program->path, &file))
        COMMAND_FAIL("cannot keep decisions in '%s': that is the program", remembered);
    if (settings->stats_file)
        empty_file("statistics", settings->stats_file, program);
    if (settings->trace_file)
        empty_file("the trace", settings->trace_file, program);
    if (settings->trace_file && settings->stats_file && stat(settings->trace_file, &file) == 0 &&
        S_ISREG(file.st_mode) && is_same_file(settings->stats_file, &file))
        COMMAND_FAIL("cannot write both statistics and the trace to '%s'", settings->trace_file);
    anchor_file(OPTIONS_TRACE_VARIABLE, settings->trace_file);
    anchor_file(OPTIONS_STATS_VARIABLE, settings->stats_file);
    anchor_file(OPTIONS_CALIBRATION_VARIABLE, settings->calibration_file);
    anchor_file(OPTIONS_REMEMBER_VARIABLE, remembered);
}

/* Says why not. */
static bool can_span(const struct settings *settings, const struct program *program, int nodes)
{
    const struct program_obstacle *in_program = program_obstacle(program);
    const char *obstacle = in_program ? in_program->phrase : system_obstacle();
    if (obstacle && settings->placement == SETTINGS_PLACEMENT_SPREAD)
        COMMAND_FAIL("cannot spread '%s' over %d nodes: %s", program->argv[0], nodes, obstacle);
    if (obstacle)
        base_warn("running '%s' on one node instead of %d: %s", program->argv[0], nodes, obstacle);
    return !obstacle;
}

void command_run_here(const struct settings *settings, char **argv, unsigned gathered)
{
    struct program program = program_find(argv);
    prepare_files(settings, &program);
    bool stays = settings->placement == SETTINGS_PLACEMENT_ORIGIN;
    if (gathered) {
        /* Or an `openpop run` that the program starts would take itself for one of the launcher's tasks. */
        environment_set(OPTIONS_NODES_VARIABLE, "1");
        if (gathered > 1 && !stays && can_span(settings, &program, (int)gathered))
            origin_launch(settings, &program);
        origin_dismiss();
    } else if (settings->nodes > 1) {
        if (stays)
            node_pin_to_origin((unsigned)settings->nodes);
        else if (can_span(settings, &program, settings->nodes))
            local_launch(settings, &program);
    }
    environment_prepare_one_node();
    program_exec(&program, false);
}

int command_run(int argc, char **argv)
{
    (void)argc;
    char **words = options_parse(argv + 1);
    const struct settings *settings = options_settings();
    unsigned gathered = tasks_gather(settings);
    command_run_here(settings, words, gathered ? gathered : ssh_gather(settings, words));
}
