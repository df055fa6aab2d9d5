/* The side of the bootstrap (protocol.h) that runs on every node but the origin, and then supervises that
 * node. For the main thread. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_PEER_H
#define OPENPOP_LAUNCH_BOOTSTRAP_PEER_H

#include "tools/launch/bootstrap/address.h"

/* Connects to the origin and takes part in the job. `argv` is the task's own command, for
 * bootstrap_origin_compare; or NULL.
 *
 * The exit status is 0 unless the origin is lost, so that a launcher that reports the worst status of its
 * tasks reports the origin's. Only then is there a message, which goes to the descriptor `errors`. */
_Noreturn void bootstrap_peer_serve(struct bootstrap_address *address, unsigned node, char **argv,
                                    int errors);

#endif
