/* `openpop run`: decides where the program runs, and picks the launcher. */
#include "tools/launch/run.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/control.h"
#include "tools/launch/ending.h"
#include "tools/launch/environment.h"
#include "tools/launch/handover.h"
#include "tools/launch/local.h"
#include "tools/launch/node.h"
#include "tools/launch/origin.h"
#include "tools/launch/ssh.h"
#include "tools/launch/system.h"
#include "tools/launch/tasks.h"

static const struct command_usage usage = {
    .id = COMMAND_RUN,
    .operands = COMMAND_OPERANDS_LAST,
    .opening =
        "Usage: openpop run [OPTION...] [--] PROGRAM [ARGUMENT...]\n\n"
        "Runs PROGRAM with libopenpop in place of libgomp, and passes on its input, output, signals and\n"
        "exit status. Under srun or mpirun, each task is a node. An option overrides its variable.\n",
    .closing = "Examples:\n"
               "  openpop run ./app input.txt\n"
               "      Run on this machine.\n"
               "  openpop run -n 2 --stats stats.json ./app\n"
               "      Try two nodes on this machine, and see what each did.\n"
               "  openpop run --hosts alpha,beta ./app\n"
               "      Run on two machines, over ssh.\n"
               "  srun -N4 --exclusive openpop run ./app\n"
               "      Run on four machines, under Slurm.\n\n"
               "Exit status:\n"
               "  125  openpop or a node failed.\n"
               "  126  The program cannot be run.\n"
               "  127  The program was not found.\n\n"
               "Any other status is the program's.",
};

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
static void empty_file(const char *contents, const char *path, mode_t rights, const struct program *program)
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
static void anchor_file(const char *variable, const char *path)
{
    if (!path)
        return;
    char *absolute = base_file_absolute(path);
    if (!absolute)
        COMMAND_FAIL("cannot tell where '%s' is: %s", path, strerror(errno));
    command_set_variable(variable, absolute);
    free(absolute);
}

static void prepare_files(const struct settings *settings, const struct program *program)
{
    struct stat file;
    const char *remembered = settings->remember_file;
    if (remembered && stat(remembered, &file) == 0 && is_same_file(program->path, &file))
        COMMAND_FAIL("cannot keep decisions in '%s': that is the program", remembered);
    if (settings->stats_file)
        empty_file("statistics", settings->stats_file, DEFFILEMODE, program);
    /* A trace holds the command line and words of the stacks. */
    if (settings->trace_file)
        empty_file("the trace", settings->trace_file, S_IRUSR | S_IWUSR, program);
    if (settings->trace_file && settings->stats_file && stat(settings->trace_file, &file) == 0 &&
        S_ISREG(file.st_mode) && is_same_file(settings->stats_file, &file))
        COMMAND_FAIL("cannot write both statistics and the trace to '%s'", settings->trace_file);
    anchor_file("OPENPOP_TRACE", settings->trace_file);
    anchor_file("OPENPOP_STATS", settings->stats_file);
    anchor_file("OPENPOP_CALIBRATION", settings->calibration_file);
    anchor_file("OPENPOP_REMEMBER", remembered);
}

void run_tell_of_obstacle(const struct settings *settings, const char *name, unsigned nodes,
                          const char *obstacle)
{
    char *count = nodes ? command_format("%u", nodes) : command_format("several");
    if (settings->placement == SETTINGS_PLACEMENT_SPREAD)
        COMMAND_FAIL("cannot spread '%s' over %s nodes: %s", name, count, obstacle);
    base_warn("running '%s' on one node instead of %s: %s", name, count, obstacle);
    free(count);
}

bool run_can_span(const struct settings *settings, const char *name, const struct inspection *inspection,
                  unsigned nodes)
{
    const char *obstacle = inspection->obstacle ? inspection->obstacle->phrase : system_obstacle();
    if (obstacle)
        run_tell_of_obstacle(settings,
                             inspection->obstacle && inspection->is_script ? inspection->image.path : name,
                             nodes, obstacle);
    return !obstacle;
}

void run_on_one_node(const struct program *program)
{
    environment_prepare_one_node();
    if (inspection_needs_asan(program))
        environment_admit_asan();
    program_exec(program, false);
}

void run_launch(const struct settings *settings, const struct program *program, unsigned gathered)
{
    command_fill_closed_streams();
    struct inspection inspection = inspection_make(program);
    if (run_can_span(settings, program->argv[0], &inspection,
                     gathered ? gathered : (unsigned)settings->nodes)) {
        control_listen();
        handover_prepare();
        ending_process()->has_openmp = inspection.has_openmp;
        (gathered ? origin_launch : local_launch)(settings, program, &inspection);
    }
    origin_dismiss();
    run_on_one_node(program);
}

void run_here(const struct settings *settings, char **argv, unsigned gathered)
{
    struct program program = program_find(argv);
    prepare_files(settings, &program);
    environment_reset();
    bool stays = settings->placement == SETTINGS_PLACEMENT_ORIGIN;
    if (gathered) {
        /* Or an `openpop run` that the program starts would take itself for one of the launcher's tasks. */
        command_set_variable("OPENPOP_NODES", "1");
        if (gathered > 1 && !stays)
            run_launch(settings, &program, gathered);
        origin_dismiss();
    } else if (settings->nodes > 1) {
        if (stays)
            node_pin_to_origin((unsigned)settings->nodes);
        else
            run_launch(settings, &program, 0);
    }
    run_on_one_node(&program);
}

/* Whether the wrapper of a job across machines has started this command. The count of 1 that it inherits is
 * then not the user's (run_here). */
static bool is_in_gathered_job(void)
{
    const char *nodes = getenv("OPENPOP_NODES");
    return getenv(JOB_LAUNCH_SUPERVISOR_VARIABLE) && nodes && strcmp(nodes, "1") == 0;
}

/* The program gets the outer job's nodes as any child of the wrapper does. */
static _Noreturn void run_as_child(const struct settings *settings, char **argv)
{
    struct program program = program_find(argv);
    prepare_files(settings, &program);
    command_set_variable("OPENPOP_NODES", "1");
    program_exec(&program, false);
}

int launch_run_main(char **argv)
{
    bool is_nested = is_in_gathered_job();
    if (is_nested)
        unsetenv("OPENPOP_NODES");
    char **words = command_parse(&usage, argv);
    if (!*words)
        COMMAND_FAIL("no program given: use openpop run [OPTION...] [--] PROGRAM [ARGUMENT...]");
    const struct settings *settings = command_settings();
    if (is_nested && !settings->nodes && !settings->hosts && !settings->host_file)
        run_as_child(settings, words);
    if (settings->supervisor)
        close(control_call(settings->supervisor, JOB_LAUNCH_NESTED_RUN));
    tasks_set_command(words);
    unsigned gathered = tasks_gather(settings);
    run_here(settings, words, gathered ? gathered : ssh_gather(settings, words));
}
