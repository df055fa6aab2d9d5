/* Child processes, signals and time-outs, as the commands need them. For the main thread. A failure ends the
 * process with a message. */
#ifndef OPENPOP_COMMAND_PROCESS_H
#define OPENPOP_COMMAND_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

pid_t command_fork(void);

/* Returns true in a new process that is no child of the caller, so that nobody has to wait for it. */
bool command_fork_detached(void);

/* In a child: asks for SIGKILL when `parent` ends. Returns false if it has ended already. */
bool command_die_with(pid_t parent);

struct command_output {
    bool succeeded;
    char *text; /* its output, its errors and the name of a fatal signal; release with free() */
};

/* Runs a program to its end. `prepare` is called in the new process before the exec. */
struct command_output command_capture(const char *path, char *const argv[], void (*prepare)(void));

/* Calls `handler` at SIGHUP, SIGINT or SIGTERM, unless that signal is ignored. The signal then has its
 * default action again. SIG_DFL removes the handler. */
void command_catch_termination(void (*handler)(int number));

/* Raises the soft limit of open files, if it is too low for launching so many nodes, as far as the hard one
 * lets it. Returns how many that may take. */
unsigned command_allow_descriptors(unsigned node_count);
/* The soft limit without that, which is the program's. */
rlim_t command_users_descriptor_limit(void);
void command_restore_descriptor_limit(void);

/* The contents of a text file, or "" if it cannot be read. Release with free(). */
char *command_read_file(const char *path);

/* A time-out for poll: 0 once base_clock_ns has reached the deadline. */
int command_ms_until(uint64_t deadline_ns);

#endif
