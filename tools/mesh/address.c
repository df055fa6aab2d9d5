#include "tools/mesh/address.h"

#include <netinet/in.h>
#include <string.h>

static struct sockaddr_in *as_ipv4(const struct mesh_address *address)
{
    return (struct sockaddr_in *)&address->storage;
}

static struct sockaddr_in6 *as_ipv6(const struct mesh_address *address)
{
    return (struct sockaddr_in6 *)&address->storage;
}

static bool is_ipv4(const struct mesh_address *address)
{
    return address->storage.ss_family == AF_INET;
}

struct mesh_address mesh_address_any(int family)
{
    return (struct mesh_address){.storage.ss_family = (sa_family_t)family,
                                 .size = family == AF_INET ? sizeof(struct sockaddr_in)
                                                           : sizeof(struct sockaddr_in6)};
}

struct mesh_address mesh_address_of(const struct sockaddr *name)
{
    struct mesh_address address = mesh_address_any(name->sa_family);
    memcpy(&address.storage, name, address.size);
    return address;
}

struct mesh_address mesh_address_loopback(void)
{
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return mesh_address_of((struct sockaddr *)&loopback);
}

struct mesh_address mesh_address_local(int socket)
{
    struct mesh_address address = {.size = sizeof address.storage};
    (void)getsockname(socket, (struct sockaddr *)&address.storage, &address.size);
    return address;
}

struct mesh_address mesh_address_peer(int socket)
{
    struct mesh_address address = {.size = sizeof address.storage};
    (void)getpeername(socket, (struct sockaddr *)&address.storage, &address.size);
    return address;
}

bool mesh_address_is_valid(const struct mesh_address *address)
{
    int family = address->storage.ss_family;
    return (family == AF_INET || family == AF_INET6) && address->size == mesh_address_any(family).size;
}

bool mesh_address_is_loopback(const struct mesh_address *address)
{
    return is_ipv4(address) ? ntohl(as_ipv4(address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                            : IN6_IS_ADDR_LOOPBACK(&as_ipv6(address)->sin6_addr);
}

unsigned mesh_address_port(const struct mesh_address *address)
{
    return ntohs(is_ipv4(address) ? as_ipv4(address)->sin_port : as_ipv6(address)->sin6_port);
}

void mesh_address_set_port(struct mesh_address *address, unsigned port)
{
    *(is_ipv4(address) ? &as_ipv4(address)->sin_port : &as_ipv6(address)->sin6_port) = htons((uint16_t)port);
}
