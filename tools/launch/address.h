/* How a node finds the origin and proves itself. A launcher's only work is to carry the contact from the
 * origin to the other nodes, unseen. Every failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_ADDRESS_H
#define OPENPOP_LAUNCH_ADDRESS_H

#include <net/if.h>

#include "tools/mesh/mesh.h"

#define ADDRESS_NAME_SIZE 256
#define ADDRESS_MAX_COUNT 16

/* The same in every version, so that a node of another gets as far as to be refused. */
struct address {
    struct mesh_secret secret;
    uint32_t node_count;
    uint32_t join_timeout_s;
    uint32_t link_timeout_s;
    uint32_t port;
    uint32_t address_count;
    char host[ADDRESS_NAME_SIZE]; /* the origin's own name */
    char name[ADDRESS_NAME_SIZE]; /* tried before the addresses; may be empty */
    char interface[IF_NAMESIZE];  /* empty for any */
    struct mesh_address addresses[ADDRESS_MAX_COUNT];
};

/* On the origin, which the others may know as `name`. Returns its listener. */
int address_open(struct address *contact, unsigned node_count, const char *name);

/* For what came from another machine. */
bool address_is_sound(const struct address *contact, unsigned node);
bool address_is_numeric(const struct mesh_address *address);

/* On another node. Returns a blocking connection to the origin, on which both have proved the secret. */
int address_call(struct address *contact, unsigned node);

/* Whether the origin's machine can be reached by its name, which may lead over another network. */
bool address_host_answers(const struct address *contact);

/* The address of this end of a connection or listener, and of the other end of a connection. */
struct mesh_address address_near_end(int socket);
struct mesh_address address_far_end(int socket);

void address_set_port(struct mesh_address *address, unsigned port);
unsigned address_port(const struct mesh_address *address);

/* Listens on a new port of `address`, and stores that port in it. */
int address_listen(struct mesh_address *address);

/* Makes reads and writes fail after so many seconds. */
void address_limit_waits(int socket, unsigned seconds);

const char *address_host_name(void);
bool address_is_this_machine(const char *name);

#endif
