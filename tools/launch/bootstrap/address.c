#include "tools/launch/bootstrap/address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/settings/settings.h"
#include "tools/command/message.h"

/* For one address. Enough for a lost SYN to be sent again twice. */
#define CALL_TIMEOUT_S 4
/* The origin drops its oldest unproved connection when there are too many, so a node tries again. */
#define CALL_ROUNDS 3
/* Twice this time, in milliseconds, fits an int. */
#define MOST_SECONDS 1000000

/* Appends those of `interface`, or if that is empty, all but loopback. A link-local address is of no use: its
 * scope means nothing on another machine. */
static unsigned add_own_addresses(const char *interface, int family, struct mesh_address *list,
                                  unsigned count)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        COMMAND_FAIL("cannot list the network interfaces of %s: %s", command_host_name(), strerror(errno));
    for (const struct ifaddrs *each = all; each && count < BOOTSTRAP_MAX_ADDRESSES - 1;
         each = each->ifa_next) {
        if (!each->ifa_addr || each->ifa_addr->sa_family != family || !(each->ifa_flags & IFF_UP))
            continue;
        struct mesh_address address = mesh_address_of(each->ifa_addr);
        bool wanted =
            *interface ? strcmp(each->ifa_name, interface) == 0 : !mesh_address_is_loopback(&address);
        const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)&address.storage;
        if (wanted && (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr)))
            list[count++] = address;
    }
    freeifaddrs(all);
    return count;
}

static _Noreturn void refuse_interface(const char *interface, const char *kind)
{
    const char *names = "";
    for (const struct if_nameindex *each = if_nameindex(); each && each->if_name; each++)
        names = command_format("%s %s", names, each->if_name);
    COMMAND_FAIL("%s has no interface '%s' with an %s address: its interfaces are%s", command_host_name(),
                 interface, kind, names);
}

int bootstrap_address_listen(struct mesh_address *address)
{
    mesh_address_set_port(address, 0);
    int listener = mesh_listen(address);
    if (listener < 0)
        COMMAND_FAIL("cannot listen on %s: %s", command_host_name(), strerror(errno));
    return listener;
}

int bootstrap_address_open(struct bootstrap_address *origin, unsigned node_count, const char *name)
{
    const struct settings *settings = settings_get();
    const char *interface = settings->interface ? settings->interface : "";
    *origin = (struct bootstrap_address){.node_count = node_count,
                                         .join_timeout_s = (uint32_t)settings->join_timeout_s,
                                         .link_timeout_s = (uint32_t)settings->link_timeout_s};
    if (!mesh_new_secret(&origin->secret))
        COMMAND_FAIL("libsodium cannot start");
    memcpy(origin->host, command_host_name(), sizeof origin->host);
    unsigned ipv4_count = add_own_addresses(interface, AF_INET, origin->addresses, 0);
    unsigned count = add_own_addresses(interface, AF_INET6, origin->addresses, ipv4_count);
    struct mesh_address own = mesh_address_any(count > ipv4_count ? AF_INET6 : AF_INET);
    if (*interface) {
        if (count == 0)
            refuse_interface(interface, "IPv4 or IPv6");
        (void)snprintf(origin->interface, sizeof origin->interface, "%s", interface);
        own = origin->addresses[0];
        origin->address_count = 1;
    } else {
        (void)snprintf(origin->name, sizeof origin->name, "%s", name);
        origin->addresses[count] = mesh_address_loopback();
        origin->address_count = count + 1;
    }
    int listener = bootstrap_address_listen(&own);
    origin->port = mesh_address_port(&own);
    return listener;
}

static bool prove(int fd, const struct bootstrap_address *origin, unsigned node)
{
    struct mesh_handshake handshake = mesh_handshake_call(fd, &origin->secret, node, 0);
    struct pollfd polled = {.fd = fd, .events = POLLIN};
    while (handshake.state < MESH_HANDSHAKE_PROVED && poll(&polled, 1, CALL_TIMEOUT_S * 1000) > 0)
        mesh_handshake_advance(&handshake);
    errno = handshake.state < MESH_HANDSHAKE_PROVED ? ETIMEDOUT : ECONNRESET;
    return handshake.state == MESH_HANDSHAKE_PROVED;
}

/* Returns a socket, or a negative errno. */
static int call_address(const struct bootstrap_address *origin, unsigned node, struct mesh_address address)
{
    int family = address.storage.ss_family, on = 1;
    struct mesh_address own[BOOTSTRAP_MAX_ADDRESSES] = {mesh_address_any(family)};
    if (*origin->interface && add_own_addresses(origin->interface, family, own, 0) == 0)
        refuse_interface(origin->interface, family == AF_INET ? "IPv4" : "IPv6");
    mesh_address_set_port(&address, origin->port);
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    command_set_timeout(fd, CALL_TIMEOUT_S);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(fd, (const struct sockaddr *)&own[0].storage, own[0].size) == 0 &&
        connect(fd, (const struct sockaddr *)&address.storage, address.size) == 0 && prove(fd, origin, node))
        return fd;
    int cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(fd);
    return -cause;
}

static unsigned resolve(const char *name, struct mesh_address list[BOOTSTRAP_MAX_ADDRESSES])
{
    struct addrinfo *all;
    unsigned count = 0;
    if (!*name || getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all) != 0)
        return 0;
    for (const struct addrinfo *each = all; each && count < BOOTSTRAP_MAX_ADDRESSES; each = each->ai_next)
        list[count++] = mesh_address_of(each->ai_addr);
    freeaddrinfo(all);
    return count;
}

static bool is_listed(const struct mesh_address *address, const struct mesh_address *list, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (list[i].size == address->size && memcmp(&list[i].storage, &address->storage, address->size) == 0)
            return true;
    }
    return false;
}

/* The addresses of the origin's name come first. A loopback address among them is skipped, because the other
 * nodes will call this one at the address from which it reaches the origin. */
static unsigned order_addresses(const struct bootstrap_address *origin, struct mesh_address *list)
{
    struct mesh_address named[BOOTSTRAP_MAX_ADDRESSES];
    unsigned named_count = resolve(origin->name, named), count = 0;
    for (unsigned i = 0; i < named_count; i++) {
        if (!mesh_address_is_loopback(&named[i]))
            list[count++] = named[i];
    }
    for (unsigned i = 0; i < origin->address_count; i++) {
        if (!is_listed(&origin->addresses[i], list, count))
            list[count++] = origin->addresses[i];
    }
    return count;
}

static bool is_timeout(uint32_t seconds)
{
    return seconds > 0 && seconds <= MOST_SECONDS;
}

bool bootstrap_address_is_valid(const struct bootstrap_address *origin, unsigned node)
{
    if (origin->node_count > JOB_MAX_NODES || node == 0 || node >= origin->node_count ||
        origin->address_count == 0 || origin->address_count > BOOTSTRAP_MAX_ADDRESSES ||
        origin->port > UINT16_MAX || !is_timeout(origin->join_timeout_s) ||
        !is_timeout(origin->link_timeout_s))
        return false;
    for (unsigned i = 0; i < origin->address_count; i++) {
        if (!mesh_address_is_valid(&origin->addresses[i]))
            return false;
    }
    return !origin->host[sizeof origin->host - 1] && !origin->name[sizeof origin->name - 1] &&
           !origin->interface[sizeof origin->interface - 1];
}

int bootstrap_address_connect(const struct bootstrap_address *origin, unsigned node)
{
    if (!bootstrap_address_is_valid(origin, node) || sodium_init() < 0)
        COMMAND_FAIL("node %u (%s) cannot use the origin's address", node, command_host_name());
    struct mesh_address list[2 * BOOTSTRAP_MAX_ADDRESSES] = {0};
    unsigned count = order_addresses(origin, list);
    int cause = 0;
    for (unsigned i = 0; i < CALL_ROUNDS * count; i++) {
        int fd = call_address(origin, node, list[i % count]);
        if (fd >= 0)
            return fd;
        cause = i == 0 ? -fd : cause;
    }
    char text[NI_MAXHOST] = "";
    (void)getnameinfo((const struct sockaddr *)&list[0].storage, list[0].size, text, sizeof text, NULL, 0,
                      NI_NUMERICHOST);
    /* A refusal may only mean that the origin has failed, and has reported why. */
    command_fail(cause == ECONNREFUSED || cause == ECONNRESET,
                 "node %u (%s) cannot reach node 0 (%s) at %s, port %u: %s; --interface picks the network",
                 node, command_host_name(), origin->host, text, origin->port, strerror(cause));
}

bool bootstrap_address_host_answers(const struct bootstrap_address *origin)
{
    struct mesh_address named[BOOTSTRAP_MAX_ADDRESSES];
    if (resolve(origin->host, named) == 0 || mesh_address_is_loopback(&named[0]))
        return false;
    mesh_address_set_port(&named[0], origin->port);
    int fd = socket(named[0].storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    command_set_timeout(fd, 1);
    bool answers =
        connect(fd, (const struct sockaddr *)&named[0].storage, named[0].size) == 0 || errno == ECONNREFUSED;
    close(fd);
    return answers;
}

bool bootstrap_address_is_this_machine(const char *name)
{
    if (strcasecmp(name, command_host_name()) == 0)
        return true;
    struct mesh_address named[BOOTSTRAP_MAX_ADDRESSES], own[BOOTSTRAP_MAX_ADDRESSES];
    unsigned count = add_own_addresses("", AF_INET6, own, add_own_addresses("", AF_INET, own, 0));
    return resolve(name, named) > 0 &&
           (mesh_address_is_loopback(&named[0]) || is_listed(&named[0], own, count));
}
