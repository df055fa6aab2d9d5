#include "tools/launch/bootstrap/invocation.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/command/message.h"

/* This task's, or empty. There is a name for the input only if that is a regular file. */
static char folder[PATH_MAX], input[PATH_MAX];

static void find_folder_and_input(void)
{
    struct stat file;
    if (!getcwd(folder, sizeof folder))
        *folder = '\0';
    /* A here-document is a regular file without a name. */
    if (fstat(STDIN_FILENO, &file) != 0 || !S_ISREG(file.st_mode) || !realpath("/proc/self/fd/0", input))
        *input = '\0';
}

/* Where a machine lacks the launcher's folder, srun starts the task in /tmp and mpirun in the home folder. */
static bool folder_agrees(const char *origins)
{
    if (access(origins, X_OK) == 0)
        return command_is_same_file(".", origins);
    return !*origins || command_is_same_file(".", "/tmp") || command_is_same_file(".", getenv("HOME"));
}

/* NULL if there is none. */
static char *find_difference(char **argv, char **origin_argv, char *origin_folder, char *origin_input)
{
    if (strcmp(argv[0], origin_argv[0]) != 0)
        return command_format("runs '%.200s', and the first task '%.200s'", argv[0], origin_argv[0]);
    size_t at = 1;
    while (argv[at] && origin_argv[at] && strcmp(argv[at], origin_argv[at]) == 0)
        at++;
    if (argv[at] && origin_argv[at])
        return command_format("has '%.200s' for argument %zu, and the first task '%.200s'", argv[at], at,
                              origin_argv[at]);
    if (argv[at] || origin_argv[at])
        return command_format("has %s arguments than the first task", argv[at] ? "more" : "fewer");
    if (!folder_agrees(origin_folder))
        return command_format("starts in '%.300s', and the first task in '%.300s'", folder, origin_folder);
    if (*input && strcmp(input, origin_input) != 0)
        return command_format("has an input of its own, '%.300s'", input);
    return NULL;
}

bool bootstrap_invocation_ask(int link, char **argv, const char **difference)
{
    char **answer;
    find_folder_and_input();
    if (!command_send_list(link, argv) || !command_send_list(link, (char *[]){folder, input, NULL}) ||
        !command_receive_list(link, &answer))
        return false;
    *difference = answer[0];
    if (!*difference)
        free(answer);
    return true;
}

bool bootstrap_invocation_answer(int link, char **argv)
{
    static char **origin_argv, **places;
    find_folder_and_input();
    if (!command_receive_list(link, &origin_argv) || !command_receive_list(link, &places))
        return false;
    errno = EPROTO;
    return origin_argv[0] && places[0] && places[1] &&
           command_send_list(link,
                             (char *[]){find_difference(argv, origin_argv, places[0], places[1]), NULL});
}
