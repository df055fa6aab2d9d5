/* How a node finds the origin and proves itself. A launcher's only work is to carry the contact from the
 * origin to the other nodes, unseen. Every failure ends the process with a message. */
#ifndef OPENPOP_TOOLS_CONTACT_H
#define OPENPOP_TOOLS_CONTACT_H

#include <net/if.h>

#include "net/mesh.h"

#define CONTACT_NAME_SIZE 256
#define CONTACT_MAX_ADDRESSES 16

/* The same in every version, so that a node of another gets as far as to be refused. */
struct contact {
    struct net_secret secret;
    uint32_t node_count;
    uint32_t join_timeout_s;
    uint32_t link_timeout_s;
    uint32_t port;
    uint32_t address_count;
    char host[CONTACT_NAME_SIZE]; /* the origin's own name */
    char name[CONTACT_NAME_SIZE]; /* tried before the addresses; may be empty */
    char interface[IF_NAMESIZE];  /* empty for any */
    struct net_address addresses[CONTACT_MAX_ADDRESSES];
};

/* On the origin, which the others may know as `name`. Returns its listener. */
int contact_open(struct contact *contact, unsigned node_count, const char *name);

/* For what came from another machine. */
bool contact_is_sound(const struct contact *contact, unsigned node);
bool contact_is_address(const struct net_address *address);

/* On another node. Returns a blocking connection to the origin, on which both have proved the secret. */
int contact_call(struct contact *contact, unsigned node);

/* Whether the origin's machine can be reached by its name, which may lead over another network. */
bool contact_host_answers(const struct contact *contact);

/* The address of this end of a connection or listener, and of the other end of a connection. */
struct net_address contact_near_end(int socket);
struct net_address contact_far_end(int socket);

void contact_set_port(struct net_address *address, unsigned port);
unsigned contact_port(const struct net_address *address);

/* Listens on a new port of `address`, and stores that port in it. */
int contact_listen(struct net_address *address);

/* Makes reads and writes fail after so many seconds. */
void contact_limit_waits(int socket, unsigned seconds);

const char *contact_host_name(void);
bool contact_is_this_machine(const char *name);

#endif
