/* An IPv4 or IPv6 address with a port. Any thread. */
#ifndef OPENPOP_MESH_ADDRESS_H
#define OPENPOP_MESH_ADDRESS_H

#include <stdbool.h>
#include <sys/socket.h>

struct mesh_address {
    struct sockaddr_storage storage;
    socklen_t size;
};

struct mesh_address mesh_address_of(const struct sockaddr *name);
/* 127.0.0.1, with port 0. */
struct mesh_address mesh_address_loopback(void);
/* The wildcard address. An IPv6 listener on it takes IPv4 too. */
struct mesh_address mesh_address_any(int family);
/* Of this end of a connection or listener, and of the other end of a connection. */
struct mesh_address mesh_address_local(int socket);
struct mesh_address mesh_address_peer(int socket);

/* Checks one that came from another machine. */
bool mesh_address_is_valid(const struct mesh_address *address);
bool mesh_address_is_loopback(const struct mesh_address *address);

unsigned mesh_address_port(const struct mesh_address *address);
void mesh_address_set_port(struct mesh_address *address, unsigned port);

#endif
