/* What a program starts with, which must be the same on every node. For the main thread. Sending and
 * receiving fail as command/message.h says. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_START_H
#define OPENPOP_LAUNCH_BOOTSTRAP_START_H

#include <stdbool.h>
#include <stdint.h>

struct bootstrap_start {
    uint64_t stack_limit; /* it decides the layout of the address space */
    char *folder;
    char *path;
    char **argv;
    char **environment;
};

/* Takes the rest from this process. */
bool bootstrap_start_send(int fd, char *path, char **argv);
bool bootstrap_start_receive(int fd, struct bootstrap_start *start);

/* Takes on the environment and the stack limit. Returns NULL, or why it cannot. */
const char *bootstrap_start_adopt(const struct bootstrap_start *start);

#endif
