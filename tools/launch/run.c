#include "tools/launch/run.h"

#include <string.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/bootstrap/node.h"
#include "tools/launch/bootstrap/origin.h"
#include "tools/launch/bootstrap/system.h"
#include "tools/launch/files.h"
#include "tools/launch/launchers/local.h"
#include "tools/launch/launchers/ssh.h"
#include "tools/launch/launchers/tasks.h"
#include "tools/launch/program/preload.h"
#include "tools/launch/supervisor/control.h"
#include "tools/launch/supervisor/handover.h"
#include "tools/launch/supervisor/job_file.h"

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

void launch_report_obstacle(const struct settings *settings, const char *name, unsigned nodes,
                            const char *obstacle)
{
    char *count = nodes ? command_format("%u", nodes) : command_format("several");
    if (settings->placement == SETTINGS_PLACEMENT_SPREAD)
        COMMAND_FAIL("cannot spread '%s' over %s nodes: %s", name, count, obstacle);
    base_warn("running '%s' on one node instead of %s: %s", name, count, obstacle);
    free(count);
}

bool launch_can_span(const struct settings *settings, const char *name,
                     const struct program_inspection *inspection, unsigned nodes)
{
    const char *obstacle = inspection->obstacle ? inspection->obstacle->phrase : bootstrap_system_obstacle();
    if (obstacle)
        launch_report_obstacle(settings,
                               inspection->obstacle && inspection->is_script ? inspection->image.path : name,
                               nodes, obstacle);
    return !obstacle;
}

void launch_on_one_node(const struct program *program)
{
    program_preload_runtime();
    if (program_needs_asan(program))
        program_preload_before_asan();
    program_exec(program, false);
}

void launch_job(const struct settings *settings, const struct program *program, unsigned gathered)
{
    command_fill_closed_streams();
    struct program_inspection inspection = program_inspect(program);
    if (launch_can_span(settings, program->argv[0], &inspection,
                        gathered ? gathered : (unsigned)settings->nodes)) {
        supervisor_handover_prepare();
        supervisor_file_process()->has_openmp = inspection.openmp != NULL;
        (gathered ? bootstrap_origin_run : launcher_local_run)(settings, program, &inspection);
    }
    bootstrap_origin_dismiss();
    launch_on_one_node(program);
}

void launch_on_origin(const struct settings *settings, char **argv, unsigned gathered)
{
    struct program program = program_find(argv);
    launch_prepare_files(settings, &program);
    program_preload_reset();
    bool stays = settings->placement == SETTINGS_PLACEMENT_ORIGIN;
    if (gathered) {
        /* Without this, an `openpop run` that the program starts would take itself for one of the launcher's
         * tasks. */
        command_set_variable("OPENPOP_NODES", "1");
        if (gathered > 1 && !stays)
            launch_job(settings, &program, gathered);
        bootstrap_origin_dismiss();
    } else if (settings->nodes > 1) {
        if (stays)
            bootstrap_node_pin_to_origin((unsigned)settings->nodes);
        else
            launch_job(settings, &program, 0);
    }
    launch_on_one_node(&program);
}

/* Whether the wrapper of a job across machines has started this command. The OPENPOP_NODES=1 that it inherits
 * is then from launch_on_origin, and not the user's. */
static bool is_in_gathered_job(void)
{
    const char *nodes = getenv("OPENPOP_NODES");
    return getenv(JOB_LAUNCH_SUPERVISOR_VARIABLE) && nodes && strcmp(nodes, "1") == 0;
}

/* The program gets the outer job's nodes as any child of the wrapper does. */
static _Noreturn void run_as_child(const struct settings *settings, char **argv)
{
    struct program program = program_find(argv);
    launch_prepare_files(settings, &program);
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
        close(supervisor_control_call(settings->supervisor, JOB_LAUNCH_NESTED_RUN));
    unsigned gathered = launcher_tasks_gather(settings, words);
    launch_on_origin(settings, words, gathered ? gathered : launcher_ssh_gather(settings, words));
}
