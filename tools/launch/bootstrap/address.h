/* The origin's address, with the job's secret. A launcher's only work is to start the nodes and to carry this
 * from the origin to the others, where no other user can read it. For the main thread. A failure ends the
 * process with a message. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_ADDRESS_H
#define OPENPOP_LAUNCH_BOOTSTRAP_ADDRESS_H

#include <net/if.h>

#include "tools/command/command.h"
#include "tools/mesh/mesh.h"

#define BOOTSTRAP_MAX_ADDRESSES 16

/* The layout never changes, so that a node of another version can connect and be refused with a message. */
struct bootstrap_address {
    struct mesh_secret secret;
    uint32_t node_count;
    uint32_t join_timeout_s;
    uint32_t link_timeout_s;
    uint32_t port;
    uint32_t address_count;
    char host[COMMAND_HOST_SIZE]; /* the origin's own name */
    char name[COMMAND_HOST_SIZE]; /* tried before the addresses; may be empty */
    char interface[IF_NAMESIZE];  /* empty for any */
    struct mesh_address addresses[BOOTSTRAP_MAX_ADDRESSES];
};

/* On the origin, which the others may know as `name`. Fills in the address and returns its listener. */
int bootstrap_address_open(struct bootstrap_address *origin, unsigned node_count, const char *name);

/* Checks one that came from another machine. */
bool bootstrap_address_is_valid(const struct bootstrap_address *origin, unsigned node);

/* On another node. Returns a blocking connection to the origin, on which both have proved the secret. */
int bootstrap_address_connect(const struct bootstrap_address *origin, unsigned node);

/* Whether the origin's machine can be reached by its name, which may lead over another network. */
bool bootstrap_address_host_answers(const struct bootstrap_address *origin);

/* Listens on a new port of `address`, and stores that port in it. */
int bootstrap_address_listen(struct mesh_address *address);

bool bootstrap_address_is_this_machine(const char *name);

#endif
