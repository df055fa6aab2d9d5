/* Messages between two `openpop` commands: a length and that many bytes, on a blocking socket or pipe. Both
 * ends run the same build on the same architecture. Any thread.
 *
 * On failure each function returns false and sets errno: to EPIPE if the other end has closed, to ECANCELED
 * if it sent an empty message, and to EPROTO if the message is not the expected one. */
#ifndef OPENPOP_COMMAND_MESSAGE_H
#define OPENPOP_COMMAND_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>

/* Writes the bytes without a length. On a pipe this may raise SIGPIPE. */
bool command_write(int fd, const void *bytes, size_t size);

bool command_send(int fd, const void *message, size_t size);
bool command_receive(int fd, void *message, size_t size);
/* Receives a message and drops it. */
bool command_skip(int fd);

/* A list of strings ends with NULL. Release a received one with one free(). */
bool command_send_list(int fd, char *const *list);
bool command_receive_list(int fd, char ***list);

/* On a Unix socket. Those received are closed on exec. */
bool command_send_descriptors(int link, const int descriptors[], unsigned count);
bool command_receive_descriptors(int link, int descriptors[], unsigned count);

/* Makes reads and writes on the socket fail after so many seconds. */
void command_set_timeout(int socket, unsigned seconds);

#endif
