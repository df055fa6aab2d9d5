/* `openpop doctor`: its command line, and the form of its findings. */
#include "tools/doctor/doctor.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/options.h"

#define WIDTH 100
#define MARGIN 23
#define TRIAL_SECONDS 60

static unsigned problems;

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

/* From the margin on. Names from a program's file must not steer the terminal. */
static void print_wrapped(const char *text)
{
    size_t column = MARGIN;
    while (*(text += strspn(text, " \n"))) {
        size_t length = strcspn(text, " \n");
        if (column > MARGIN && column + length >= WIDTH) {
            printf("\n%*s", MARGIN, "");
            column = MARGIN;
        } else if (column > MARGIN) {
            putchar(' ');
            column++;
        }
        for (column += length; length > 0; length--, text++)
            putchar(iscntrl((unsigned char)*text) ? '?' : *text);
    }
    putchar('\n');
}

__attribute__((format(printf, 4, 0))) static void print_finding(const char *verdict, const char *topic,
                                                                const char *advice, const char *format,
                                                                va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        COMMAND_FAIL("out of memory");
    printf("%-8s %-14s", verdict, topic);
    print_wrapped(text);
    free(text);
    if (advice) {
        printf("%*s", MARGIN, "-> ");
        print_wrapped(advice);
    }
    (void)fflush(stdout);
}

void doctor_ok(const char *topic, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("ok", topic, NULL, format, arguments);
    va_end(arguments);
}

void doctor_note(const char *topic, const char *advice, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("note", topic, advice, format, arguments);
    va_end(arguments);
}

void doctor_problem(const char *topic, const char *advice, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_finding("PROBLEM", topic, advice, format, arguments);
    va_end(arguments);
    problems++;
}

struct doctor_trial doctor_try(const char *path, char *const argv[], void (*prepare)(void))
{
    int ends[2], status = -1;
    pid_t child;
    if (pipe2(ends, O_CLOEXEC) != 0 || (child = fork()) < 0)
        COMMAND_FAIL("cannot start a process: %s", strerror(errno));
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        alarm(TRIAL_SECONDS);
        if (prepare)
            prepare();
        execv(path, argv);
        COMMAND_FAIL("cannot run '%s': %s", path, strerror(errno));
    }
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    if (!stream)
        COMMAND_FAIL("out of memory");
    char *output = NULL;
    size_t room = 0;
    bool has_spoken = getdelim(&output, &room, '\0', stream) > 0;
    (void)fclose(stream);
    waitpid(child, &status, 0);
    struct doctor_trial trial = {status == 0,
                                 command_format("%s%s", has_spoken ? output : "",
                                                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "")};
    free(output);
    return trial;
}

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
    if (problems > 0)
        printf("\n%u problem%s.\n", problems, command_plural(problems));
    else if (may_wrap)
        puts("\nNo problem so far, but what the program starts or opens has not been checked.");
    else
        printf("\nNo problem: %s span nodes.\n", *words ? "the program can" : "programs can");
    command_flush_output();
    return problems > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
