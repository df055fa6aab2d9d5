#include "tools/launch/address.h"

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
#include "tools/command/command.h"

/* For one address. Enough for a lost SYN to be sent again twice. */
#define CALL_TIMEOUT_S 4
/* A crowd of strangers may push a true node out of the listener's queue. */
#define CALL_ROUNDS 3
/* Twice this many milliseconds fit an int. */
#define MOST_SECONDS 1000000

static const struct sockaddr_in *as_ipv4(const struct mesh_address *address)
{
    return (const struct sockaddr_in *)&address->storage;
}

static const struct sockaddr_in6 *as_ipv6(const struct mesh_address *address)
{
    return (const struct sockaddr_in6 *)&address->storage;
}

static bool is_ipv4(const struct mesh_address *address)
{
    return address->storage.ss_family == AF_INET;
}

static struct mesh_address address_of(const struct sockaddr *name)
{
    struct mesh_address address = {.size = name->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                                      : sizeof(struct sockaddr_in6)};
    memcpy(&address.storage, name, address.size);
    return address;
}

static bool is_loopback(const struct mesh_address *address)
{
    return is_ipv4(address) ? ntohl(as_ipv4(address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                            : IN6_IS_ADDR_LOOPBACK(&as_ipv6(address)->sin6_addr);
}

void address_set_port(struct mesh_address *address, unsigned port)
{
    if (is_ipv4(address))
        ((struct sockaddr_in *)&address->storage)->sin_port = htons((uint16_t)port);
    else
        ((struct sockaddr_in6 *)&address->storage)->sin6_port = htons((uint16_t)port);
}

unsigned address_port(const struct mesh_address *address)
{
    return ntohs(is_ipv4(address) ? as_ipv4(address)->sin_port : as_ipv6(address)->sin6_port);
}

struct mesh_address address_near_end(int socket)
{
    struct mesh_address address = {.size = sizeof address.storage};
    (void)getsockname(socket, (struct sockaddr *)&address.storage, &address.size);
    return address;
}

struct mesh_address address_far_end(int socket)
{
    struct mesh_address address = {.size = sizeof address.storage};
    (void)getpeername(socket, (struct sockaddr *)&address.storage, &address.size);
    return address;
}

const char *address_host_name(void)
{
    static char name[ADDRESS_NAME_SIZE];
    (void)gethostname(name, sizeof name - 1);
    return name;
}

/* Appends those of `interface`, or if that is empty, all but loopback. A link-local address is of no use: its
 * scope means nothing on another machine. */
static unsigned add_own_addresses(const char *interface, int family, struct mesh_address *list,
                                  unsigned count)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        COMMAND_FAIL("cannot list the network interfaces of %s: %s", address_host_name(), strerror(errno));
    for (const struct ifaddrs *each = all; each && count < ADDRESS_MAX_COUNT - 1; each = each->ifa_next) {
        if (!each->ifa_addr || each->ifa_addr->sa_family != family || !(each->ifa_flags & IFF_UP))
            continue;
        struct mesh_address address = address_of(each->ifa_addr);
        bool wanted = *interface ? strcmp(each->ifa_name, interface) == 0 : !is_loopback(&address);
        if (wanted && (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&as_ipv6(&address)->sin6_addr)))
            list[count++] = address;
    }
    freeifaddrs(all);
    return count;
}

static _Noreturn void refuse_interface(const char *interface, const char *kind)
{
    char *names = command_format("%s", "");
    struct if_nameindex *all = if_nameindex();
    for (const struct if_nameindex *each = all; each && each->if_name; each++) {
        char *longer = command_format("%s %s", names, each->if_name);
        free(names);
        names = longer;
    }
    COMMAND_FAIL("%s has no interface '%s' with an %s address: its interfaces are%s", address_host_name(),
                 interface, kind, names);
}

int address_listen(struct mesh_address *address)
{
    address_set_port(address, 0);
    int listener = mesh_listen(address);
    if (listener < 0)
        COMMAND_FAIL("cannot listen on %s: %s", address_host_name(), strerror(errno));
    return listener;
}

/* An IPv6 listener takes IPv4 too. */
static struct mesh_address any_address(bool with_ipv6)
{
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    return with_ipv6 ? address_of((struct sockaddr *)&ipv6) : address_of((struct sockaddr *)&ipv4);
}

int address_open(struct address *contact, unsigned node_count, const char *name)
{
    const struct settings *settings = settings_get();
    const char *interface = settings->interface ? settings->interface : "";
    *contact = (struct address){.node_count = node_count,
                                .join_timeout_s = (uint32_t)settings->join_timeout_s,
                                .link_timeout_s = (uint32_t)settings->link_timeout_s};
    if (!mesh_new_secret(&contact->secret))
        COMMAND_FAIL("libsodium cannot start");
    memcpy(contact->host, address_host_name(), sizeof contact->host);
    unsigned ipv4_count = add_own_addresses(interface, AF_INET, contact->addresses, 0);
    unsigned count = add_own_addresses(interface, AF_INET6, contact->addresses, ipv4_count);
    struct mesh_address own = any_address(count > ipv4_count);
    if (*interface) {
        if (count == 0)
            refuse_interface(interface, "IPv4 or IPv6");
        (void)snprintf(contact->interface, sizeof contact->interface, "%s", interface);
        own = contact->addresses[0];
        contact->address_count = 1;
    } else {
        (void)snprintf(contact->name, sizeof contact->name, "%s", name);
        contact->addresses[count] = mesh_loopback();
        contact->address_count = count + 1;
    }
    int listener = address_listen(&own);
    contact->port = address_port(&own);
    return listener;
}

void address_limit_waits(int socket, unsigned seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    (void)setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    (void)setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

static bool prove(int fd, const struct address *contact, unsigned node)
{
    struct mesh_handshake handshake = mesh_handshake_call(fd, &contact->secret, node, 0);
    struct pollfd polled = {.fd = fd, .events = POLLIN};
    while (handshake.state < MESH_HANDSHAKE_PROVED && poll(&polled, 1, CALL_TIMEOUT_S * 1000) > 0)
        mesh_handshake_advance(&handshake);
    errno = handshake.state < MESH_HANDSHAKE_PROVED ? ETIMEDOUT : ECONNRESET;
    return handshake.state == MESH_HANDSHAKE_PROVED;
}

/* Returns a socket, or a negative errno. */
static int call_address(const struct address *contact, unsigned node, struct mesh_address address)
{
    int family = address.storage.ss_family, on = 1;
    struct mesh_address own[ADDRESS_MAX_COUNT] = {any_address(family == AF_INET6)};
    if (*contact->interface && add_own_addresses(contact->interface, family, own, 0) == 0)
        refuse_interface(contact->interface, family == AF_INET ? "IPv4" : "IPv6");
    address_set_port(&address, contact->port);
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    address_limit_waits(fd, CALL_TIMEOUT_S);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(fd, (const struct sockaddr *)&own[0].storage, own[0].size) == 0 &&
        connect(fd, (const struct sockaddr *)&address.storage, address.size) == 0 && prove(fd, contact, node))
        return fd;
    int cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(fd);
    return -cause;
}

static unsigned resolve(const char *name, struct mesh_address list[ADDRESS_MAX_COUNT])
{
    struct addrinfo *all;
    unsigned count = 0;
    if (!*name || getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all) != 0)
        return 0;
    for (const struct addrinfo *each = all; each && count < ADDRESS_MAX_COUNT; each = each->ai_next)
        list[count++] = address_of(each->ai_addr);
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

/* Those that the origin's name stands for come first. A name that means loopback is passed over: the others
 * will call this node at the address from which it reaches the origin. */
static unsigned order_addresses(const struct address *contact, struct mesh_address *list)
{
    struct mesh_address named[ADDRESS_MAX_COUNT];
    unsigned named_count = resolve(contact->name, named), count = 0;
    for (unsigned i = 0; i < named_count; i++) {
        if (!is_loopback(&named[i]))
            list[count++] = named[i];
    }
    for (unsigned i = 0; i < contact->address_count; i++) {
        if (!is_listed(&contact->addresses[i], list, count))
            list[count++] = contact->addresses[i];
    }
    return count;
}

bool address_is_numeric(const struct mesh_address *address)
{
    if (is_ipv4(address))
        return address->size == sizeof(struct sockaddr_in);
    return address->storage.ss_family == AF_INET6 && address->size == sizeof(struct sockaddr_in6);
}

static bool is_timeout(uint32_t seconds)
{
    return seconds > 0 && seconds <= MOST_SECONDS;
}

bool address_is_sound(const struct address *contact, unsigned node)
{
    if (contact->node_count > JOB_MAX_NODES || node == 0 || node >= contact->node_count ||
        contact->address_count == 0 || contact->address_count > ADDRESS_MAX_COUNT ||
        contact->port > UINT16_MAX || !is_timeout(contact->join_timeout_s) ||
        !is_timeout(contact->link_timeout_s))
        return false;
    for (unsigned i = 0; i < contact->address_count; i++) {
        if (!address_is_numeric(&contact->addresses[i]))
            return false;
    }
    return !contact->host[sizeof contact->host - 1] && !contact->name[sizeof contact->name - 1] &&
           !contact->interface[sizeof contact->interface - 1];
}

int address_call(struct address *contact, unsigned node)
{
    if (!address_is_sound(contact, node) || sodium_init() < 0)
        COMMAND_FAIL("node %u (%s) cannot use the origin's address", node, address_host_name());
    struct mesh_address list[2 * ADDRESS_MAX_COUNT] = {0};
    unsigned count = order_addresses(contact, list);
    int cause = 0;
    for (unsigned i = 0; i < CALL_ROUNDS * count; i++) {
        int fd = call_address(contact, node, list[i % count]);
        if (fd >= 0)
            return fd;
        cause = i == 0 ? -fd : cause;
    }
    char text[NI_MAXHOST] = "";
    (void)getnameinfo((const struct sockaddr *)&list[0].storage, list[0].size, text, sizeof text, NULL, 0,
                      NI_NUMERICHOST);
    /* An origin that has ended refuses all calls alike. */
    command_fail(cause == ECONNREFUSED || cause == ECONNRESET,
                 "node %u (%s) cannot reach node 0 (%s) at %s, port %u: %s; --interface picks the network",
                 node, address_host_name(), contact->host, text, contact->port, strerror(cause));
}

bool address_host_answers(const struct address *contact)
{
    struct mesh_address named[ADDRESS_MAX_COUNT];
    if (resolve(contact->host, named) == 0 || is_loopback(&named[0]))
        return false;
    address_set_port(&named[0], contact->port);
    int fd = socket(named[0].storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    address_limit_waits(fd, 1);
    bool answers =
        connect(fd, (const struct sockaddr *)&named[0].storage, named[0].size) == 0 || errno == ECONNREFUSED;
    close(fd);
    return answers;
}

bool address_is_this_machine(const char *name)
{
    if (strcasecmp(name, address_host_name()) == 0)
        return true;
    struct mesh_address named[ADDRESS_MAX_COUNT], own[ADDRESS_MAX_COUNT];
    unsigned count = add_own_addresses("", AF_INET6, own, add_own_addresses("", AF_INET, own, 0));
    return resolve(name, named) > 0 && (is_loopback(&named[0]) || is_listed(&named[0], own, count));
}
