/* Messages between `openpop` commands, before the program starts: a length and that many bytes, on a blocking
 * socket or pipe. Both ends run the same build on the same architecture. */
#ifndef OPENPOP_LAUNCH_WIRE_H
#define OPENPOP_LAUNCH_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a program starts with. */
struct wire_start {
    uint64_t stack_limit;
    char *folder;
    char *path;
    char **argv;
    char **environment;
};

/* All return false and set errno if they fail: to EPIPE if the other end has closed, to ECANCELED if it sent
 * an empty message, to EPROTO if the message is not the awaited one. A pipe's writer must block SIGPIPE. */
bool wire_write(int fd, const void *bytes, size_t size);
bool wire_send(int fd, const void *message, size_t size);
bool wire_receive(int fd, void *message, size_t size);
/* Receives a message and drops it. */
bool wire_skip(int fd);

/* A list ends with NULL. Release one that is received with free(). */
bool wire_send_list(int fd, char *const *list);
bool wire_receive_list(int fd, char ***list);

/* Sends this process's environment, folder and stack limit with the command. */
bool wire_send_start(int fd, char *path, char **argv);
bool wire_receive_start(int fd, struct wire_start *start);

/* Takes on the environment and the stack limit. Returns NULL, or why it cannot. */
const char *wire_adopt(const struct wire_start *start);

#endif
