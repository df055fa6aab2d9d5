#include "tools/launch/rejoin.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/bootstrap/origin.h"
#include "tools/launch/launchers/local.h"
#include "tools/launch/program/preload.h"
#include "tools/launch/run.h"
#include "tools/launch/supervisor/control.h"
#include "tools/launch/supervisor/handover.h"
#include "tools/launch/supervisor/job_file.h"
#include "tools/launch/supervisor/supervisor.h"

static const struct command_usage usage = {
    .operands = COMMAND_OPERANDS_LAST,
    .opening = "Usage: openpop rejoin\n\n"
               "Forms a job anew when its program, such as a script, starts another. That program's process\n"
               "becomes this command first. It is not for use by hand.\n",
    .closing = "Examples:\n"
               "  openpop run -n 2 nice ./app\n"
               "      Start 'openpop rejoin' between nice and the program.",
};

/* The node library has hidden the next program's LD_ variables, so that they do not affect this command. */
static void reveal_variables(void)
{
    unsetenv("LD_LIBRARY_PATH");
    for (char **entry = environ; *entry; entry++) {
        if (**entry == JOB_LAUNCH_HIDDEN_LETTER && strncmp(*entry + 1, "D_", 2) == 0)
            **entry = 'L';
    }
}

static _Noreturn void replace_origin(const struct settings *settings, const struct program *program,
                                     const struct supervisor_handover *handover, int link)
{
    /* The exec may have come from another thread than the one that had this set. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct program_inspection inspection = program_inspect(program);
    if (!launch_can_span(settings, program->path, &inspection, handover->node_count))
        launch_on_one_node(program);
    supervisor_file_process()->has_openmp |= inspection.openmp != NULL;
    if (handover->is_local)
        launcher_local_rejoin(settings, program, &inspection, link);
    bootstrap_origin_rejoin(settings, program, &inspection, link);
}

int launch_rejoin_main(char **argv)
{
    /* The supervisor's socket, the program's path, and its argv. */
    char **words = command_parse(&usage, argv);
    if (command_list_length(words) < 3)
        COMMAND_FAIL("'openpop rejoin' is for a job to run: use openpop run");
    reveal_variables();
    command_fill_closed_streams();
    struct program program = {command_format("%s%s", strchr(words[1], '/') ? "" : "./", words[1]), words + 2};

    struct supervisor_handover handover;
    int link = supervisor_control_call(words[0], JOB_LAUNCH_REJOIN);
    bool answered = link >= 0 && supervisor_handover_receive(link, &handover);
    /* A wrapper may end, and its job with it, while a child is on its way. */
    if (!answered && link >= 0 && errno != EPIPE)
        COMMAND_FAIL("cannot pass the job on to '%s': %s", program.path, strerror(errno));
    program_preload_reset();
    struct settings settings = *command_settings();
    if (!answered) {
        launch_report_obstacle(&settings, program.path, 0, "it cannot reach the job's supervisor");
        launch_on_one_node(&program);
    }
    settings.nodes = (int)handover.node_count;
    if (handover.is_for_child) {
        if (!handover.is_local)
            bootstrap_origin_gather_for_child(link);
        close(link);
        supervisor_is_for_child = true;
        launch_job(&settings, &program, handover.is_local ? 0 : handover.node_count);
    }
    replace_origin(&settings, &program, &handover, link);
}
