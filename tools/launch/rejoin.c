/* `openpop rejoin`: what a process becomes on its way from a wrapper to the next program (handover.h). */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/launch/control.h"
#include "tools/launch/ending.h"
#include "tools/launch/environment.h"
#include "tools/launch/handover.h"
#include "tools/launch/local.h"
#include "tools/launch/origin.h"
#include "tools/launch/run.h"
#include "tools/launch/supervisor.h"

static const struct command_usage usage = {
    .operands = COMMAND_OPERANDS_LAST,
    .opening = "Usage: openpop rejoin\n\n"
               "Forms a job anew when its program, such as a script, starts another. That program's process\n"
               "becomes this command first. It is not for use by hand.\n",
    .closing = "Examples:\n"
               "  openpop run -n 2 nice ./app\n"
               "      Start 'openpop rejoin' between nice and the program.",
};

static void reveal_variables(void)
{
    unsetenv("LD_LIBRARY_PATH");
    for (char **entry = environ; *entry; entry++) {
        if (**entry == JOB_LAUNCH_HIDDEN_LETTER && strncmp(*entry + 1, "D_", 2) == 0)
            **entry = 'L';
    }
}

static _Noreturn void replace_origin(const struct settings *settings, const struct program *program,
                                     const struct handover *handover, int link)
{
    /* Only the thread that the supervisor forked had this. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    handover_restore_cpus();
    handover_note_cpus();
    struct inspection inspection = inspection_make(program);
    if (!run_can_span(settings, program->path, &inspection, handover->node_count))
        run_on_one_node(program);
    ending_process()->has_openmp |= inspection.has_openmp;
    if (handover->is_local)
        local_rejoin(settings, program, &inspection, link);
    origin_rejoin(settings, program, &inspection, link);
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

    struct handover handover;
    int link = control_call(words[0], JOB_LAUNCH_REJOIN);
    bool answered = link >= 0 && handover_receive(link, &handover);
    /* A wrapper may end, and its job with it, while a child is on its way. */
    if (!answered && link >= 0 && errno != EPIPE)
        COMMAND_FAIL("cannot pass the job on to '%s': %s", program.path, strerror(errno));
    environment_reset();
    struct settings settings = *command_settings();
    if (!answered) {
        run_tell_of_obstacle(&settings, program.path, 0, "it cannot reach the job's supervisor");
        run_on_one_node(&program);
    }
    settings.nodes = (int)handover.node_count;
    if (handover.is_for_child) {
        unsigned gathered = handover.is_local ? 0 : origin_gather_again(link);
        close(link);
        supervisor_is_for_child = true;
        run_launch(&settings, &program, gathered);
    }
    replace_origin(&settings, &program, &handover, link);
}
