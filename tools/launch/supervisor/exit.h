/* How a node's process ended, and the message for the user. Nodes print nothing themselves: the origin's
 * supervisor collects their exits and reports the one that explains the most. For the main thread. */
#ifndef OPENPOP_LAUNCH_SUPERVISOR_EXIT_H
#define OPENPOP_LAUNCH_SUPERVISOR_EXIT_H

#include "common/freestanding/freestanding.h"

/* Sent between supervisors as it is. */
struct supervisor_exit {
    int32_t status; /* as from waitpid */
    struct freestanding_failure message;
};

/* How well an exit explains the failure of a job, from least to most. */
enum supervisor_exit_rank {
    SUPERVISOR_EXIT_NO_FAILURE,
    SUPERVISOR_EXIT_SECONDARY,   /* the node has only lost another */
    SUPERVISOR_EXIT_STATUS_ONLY, /* the origin may yet say why, as when the program cannot be executed */
    SUPERVISOR_EXIT_CAUSE
};

struct supervisor_exit supervisor_exit_failure(bool secondary, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
enum supervisor_exit_rank supervisor_exit_rank(const struct supervisor_exit *end);
void supervisor_exit_report(unsigned node, const struct supervisor_exit *end);

void supervisor_set_host(unsigned node, const char *host);
/* The text with the host after each "node N", where that is known. It lasts until the next call. */
const char *supervisor_with_hosts(const char *text);

#endif
