#include "tools/doctor/doctor.h"

#include <signal.h>
#include <stdio.h>

#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/doctor/finding.h"
#include "tools/doctor/machine.h"
#include "tools/doctor/program.h"

static const struct command_usage usage = {
    .operands = COMMAND_OPERANDS_LAST,
    .opening =
        "Usage: openpop doctor [--] [PROGRAM]\n\n"
        "Checks what this machine offers to a job of several nodes: page faults, system-call interception,\n"
        "RDMA, hardware counters, launchers and CPUs. Given PROGRAM, it also checks whether that can span\n"
        "nodes, without running it.\n\n"
        "A problem keeps jobs on one node. A note is about something that they can do without. Each says\n"
        "what to do.\n",
    .closing = "Examples:\n"
               "  openpop doctor\n"
               "      Check this machine.\n"
               "  openpop doctor ./app\n"
               "      Check the program too.\n"
               "  srun -N4 --label openpop doctor ./app\n"
               "      Check four machines of a cluster, as a job would find them.\n\n"
               "Exit status:\n"
               "  0    There is no problem.\n"
               "  1    There is a problem.\n"
               "  125  The command line is wrong.\n"
               "  126  PROGRAM cannot be run.\n"
               "  127  PROGRAM was not found.",
};

int doctor_main(char **argv)
{
    char **words = command_parse(&usage, argv);
    if (*words && words[1])
        COMMAND_FAIL("unexpected argument '%s': name the program without its arguments", words[1]);
    static struct program program;
    if (*words)
        program = program_find(words);

    command_fill_closed_streams();
    (void)signal(SIGCHLD, SIG_DFL);
    bool can_run = doctor_check_machine();
    bool may_wrap = *words && !doctor_check_program(&program, can_run);
    unsigned problems = doctor_problem_count();
    if (problems > 0)
        printf("\n%u problem%s.\n", problems, command_plural(problems));
    else if (may_wrap)
        puts("\nNo problem so far, but what the program starts or opens has not been checked.");
    else
        printf("\nNo problem: %s span nodes.\n", *words ? "the program can" : "programs can");
    command_flush_output();
    return problems > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
