#include "tools/launch/invocation.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/command/command.h"
#include "tools/launch/wire.h"

enum place {
    FOLDER,
    INPUT, /* empty unless it is a regular file */
    PLACES
};

static void find_places(char *places[PLACES + 1])
{
    struct stat input;
    bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    places[FOLDER] = getcwd(NULL, 0);
    /* This fails for a here-document, which has no name. */
    places[INPUT] = is_file ? realpath("/proc/self/fd/0", NULL) : NULL;
    for (enum place place = 0; place < PLACES; place++)
        places[place] = places[place] ? places[place] : command_format("%s", "");
    places[PLACES] = NULL;
}

static void release_places(char *places[PLACES])
{
    for (enum place place = 0; place < PLACES; place++)
        free(places[place]);
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return other && stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Where a machine lacks the launcher's folder, srun starts the task in /tmp and mpirun in the home folder. */
static bool folder_agrees(const char *origins)
{
    if (access(origins, X_OK) == 0)
        return is_same_file(".", origins);
    return !*origins || is_same_file(".", "/tmp") || is_same_file(".", getenv("HOME"));
}

/* NULL if there is none. */
static char *find_difference(char **argv, char **places, char **origin_argv, char **origin_places)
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
    if (!folder_agrees(origin_places[FOLDER]))
        return command_format("starts in '%.300s', and the first task in '%.300s'", places[FOLDER],
                              origin_places[FOLDER]);
    if (*places[INPUT] && strcmp(places[INPUT], origin_places[INPUT]) != 0)
        return command_format("has an input of its own, '%.300s'", places[INPUT]);
    return NULL;
}

bool invocation_ask(int link, char **argv, const char **difference)
{
    static char **answer;
    char *places[PLACES + 1];
    find_places(places);
    free(answer);
    answer = NULL;
    bool done =
        wire_send_list(link, argv) && wire_send_list(link, places) && wire_receive_list(link, &answer);
    *difference = done ? answer[0] : NULL;
    release_places(places);
    return done;
}

bool invocation_answer(int link, char **argv)
{
    char **origin_argv = NULL, **origin_places = NULL, *places[PLACES + 1], *answer[2] = {NULL};
    find_places(places);
    bool done = wire_receive_list(link, &origin_argv) && wire_receive_list(link, &origin_places);
    if (done && !(origin_argv[0] && origin_places[FOLDER] && origin_places[INPUT])) {
        errno = EPROTO;
        done = false;
    }
    if (done) {
        answer[0] = find_difference(argv, places, origin_argv, origin_places);
        done = wire_send_list(link, answer);
    }
    release_places(places);
    free(answer[0]);
    free(origin_argv);
    free(origin_places);
    return done;
}
