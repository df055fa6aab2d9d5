/* The launcher for --hosts and --hostfile. It runs `openpop join` on each host; everything else, the secret
 * and the program's arguments included, goes through ssh's streams and meets no shell. */
#ifndef OPENPOP_LAUNCH_SSH_H
#define OPENPOP_LAUNCH_SSH_H

#include "runtime/settings/settings.h"
#include "tools/launch/address.h"
#include "tools/launch/inheritance.h"

/* What `openpop join` prints first, on one line. Whatever the login's scripts printed before it is dropped.
 */
#define SSH_GREETING "\001openpop "
#define SSH_VERSION PACKAGE_VERSION

/* The launcher's first message. The origin then gets a start (wire.h) and the list of hosts. It answers with
 * the contact, and once the nodes have gathered or failed to, with a struct mesh_error. The others get
 * the contact, and answer only with a line that they could not tell the origin. */
struct ssh_role {
    uint32_t node;
    uint32_t node_count;
    char name[ADDRESS_NAME_SIZE];
    struct inheritance inheritance;
};

/* Returns 0 if no hosts are given. If the first host is this machine, returns the number of nodes once they
 * are gathered (origin.h). Otherwise stands in for the program until the job ends, and ends as it does. */
unsigned ssh_gather(const struct settings *settings, char **argv);

#endif
