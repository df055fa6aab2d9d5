/* `openpop rejoin`: what the origin's process becomes when the program executes another (handover.h). */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "command.h"
#include "control.h"
#include "environment.h"
#include "handover.h"
#include "local.h"
#include "options.h"
#include "origin.h"
#include "run.h"

static void reveal_variables(void)
{
    unsetenv("LD_LIBRARY_PATH");
    for (char **entry = environ; *entry; entry++) {
        if (**entry == NET_JOB_HIDDEN_LETTER && strncmp(*entry + 1, "D_", 2) == 0)
            **entry = 'L';
    }
}

int command_rejoin(int argc, char **argv)
{
    if (argc > 1 && command_asks_help(argv[1]))
        command_show_help(
            "Usage: openpop rejoin\n\n"
            "Forms a job anew when its program executes another. The program's process becomes this\n"
            "command for a moment. It is not for use by hand.\n\n"
            "Examples:\n"
            "  openpop run -n 2 nice ./app\n"
            "      Start 'openpop rejoin' between nice and the program.");
    if (argc < 4)
        COMMAND_FAIL("'openpop rejoin' is for a job to run: use openpop run");
    reveal_variables();
    command_fill_closed_streams();
    /* Only the thread that the supervisor forked had this. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct program program = {command_format("%s%s", strchr(argv[2], '/') ? "" : "./", argv[2]), argv + 3};

    struct handover handover;
    int link = control_call_parent(argv[1]);
    if (link >= 0 && !handover_receive(link, &handover))
        COMMAND_FAIL("cannot pass the job on to '%s': %s", program.path, strerror(errno));
    environment_reset();
    struct settings settings = *options_settings();
    if (link < 0) {
        run_tell_of_obstacle(&settings, program.path, 0, "its user or its namespaces are not the job's");
        run_on_one_node(&program);
    }
    settings.nodes = (int)handover.node_count;
    handover_restore_cpus();
    handover_note_cpus();
    struct inspection inspection = inspection_make(&program);
    if (!run_can_span(&settings, program.path, &inspection, handover.node_count))
        run_on_one_node(&program);
    if (handover.child_count == handover.node_count)
        local_rejoin(&settings, &program, &inspection, link);
    origin_rejoin(&settings, &program, &inspection, link);
}
