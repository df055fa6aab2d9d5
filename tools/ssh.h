/* The launcher for --hosts and --hostfile. It runs `openpop join` on each host; everything else, the secret
 * and the program's arguments included, goes through ssh's streams and meets no shell. */
#ifndef OPENPOP_TOOLS_SSH_H
#define OPENPOP_TOOLS_SSH_H

#include "contact.h"
#include "settings/settings.h"

/* What `openpop join` prints first. Whatever the login's scripts printed before it is dropped. */
#define SSH_GREETING "\001openpop " PACKAGE_VERSION "\n"

/* The launcher's first message. The origin then gets a start (wire.h) and answers with the contact; the
 * others get the contact. */
struct ssh_role {
    uint32_t node;
    uint32_t node_count;
    char name[CONTACT_NAME_SIZE];
};

/* Returns 0 if no hosts are given. If the first host is this machine, returns the number of nodes once they
 * are gathered (origin.h). Otherwise stands in for the program until the job ends, and ends as it does. */
unsigned ssh_gather(const struct settings *settings, char **argv);

#endif
