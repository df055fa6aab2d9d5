/* The launcher for --hosts and --hostfile. It runs `openpop join` on each host; everything else, the secret
 * and the program's arguments included, goes through ssh's streams and is seen by no shell. For the main
 * thread. */
#ifndef OPENPOP_LAUNCH_LAUNCHERS_SSH_H
#define OPENPOP_LAUNCH_LAUNCHERS_SSH_H

#include "runtime/settings/settings.h"
#include "tools/launch/bootstrap/address.h"
#include "tools/launch/launchers/inheritance.h"

/* What `openpop join` prints first, on one line. Whatever the login's scripts printed before it is dropped.
 */
#define LAUNCHER_SSH_GREETING "\001openpop "
#define LAUNCHER_SSH_VERSION PACKAGE_VERSION

/* The launcher's first message. The origin then gets a struct bootstrap_start and the list of hosts. It
 * answers with its address, and later with a struct mesh_error, which is empty if all nodes have connected.
 * The other nodes get that address, and answer only with a message that they could not send to the origin. */
struct launcher_ssh_role {
    uint32_t node;
    uint32_t node_count;
    char name[COMMAND_HOST_SIZE];
    struct launcher_inheritance inheritance;
};

/* Returns 0 if no hosts are given. If the first host is this machine, returns the number of nodes once they
 * are gathered (bootstrap/origin.h). Otherwise it relays the program's input and output, and ends as the
 * program does. */
unsigned launcher_ssh_gather(const struct settings *settings, char **argv);

#endif
