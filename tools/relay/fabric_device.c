/* Loads the libraries, and finds the address on which to listen. */
#include "tools/relay/verbs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>

#include "common/base/compiler.h"

/* Far more than the job's own requests, so that unrelated requests cannot crowd them out. */
#define BACKLOG 1024

/* The order in which addresses are tried. */
enum rank {
    GIVEN,
    IPV4,
    IPV6,
    UNFIT
};

struct relay_verbs relay_verbs;

static bool load(struct relay_rdma_text *why)
{
#define ENTRY(name) {#name, &relay_verbs.name},
    static const struct {
        const char *name;
        void *pointer;
    } entries[] = {RELAY_VERBS_FUNCTIONS(ENTRY)};
#undef ENTRY
    /* It depends on libibverbs, so dlsym searches both. */
    void *library = dlopen("librdmacm.so.1", RTLD_NOW);
    for (size_t i = 0; i < BASE_COUNT(entries); i++) {
        void *function = library ? dlsym(library, entries[i].name) : NULL;
        if (!function)
            return relay_rdma_say(why, "rdma-core cannot be loaded: %s", dlerror());
        memcpy(entries[i].pointer, &function, sizeof function);
    }
    return true;
}

static enum rank rank_of(const struct ifaddrs *entry, const struct mesh_address *given, const char *interface)
{
    const struct sockaddr_in *four = (const void *)entry->ifa_addr,
                             *given_four = (const void *)&given->storage;
    const struct sockaddr_in6 *six = (const void *)four, *given_six = (const void *)given_four;
    if (!four || (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING ||
        (interface && strcmp(entry->ifa_name, interface) != 0))
        return UNFIT;
    bool alike = four->sin_family == given_four->sin_family;
    if (four->sin_family == AF_INET) {
        /* A socket that listens for both families shows IPv4 addresses inside IPv6 ones. */
        bool mapped = given_six->sin6_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&given_six->sin6_addr);
        in_addr_t wanted = mapped ? given_six->sin6_addr.s6_addr32[3] : given_four->sin_addr.s_addr;
        return (alike || mapped) && four->sin_addr.s_addr == wanted ? GIVEN : IPV4;
    }
    if (six->sin6_family != AF_INET6 || IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr))
        return UNFIT;
    return alike && IN6_ARE_ADDR_EQUAL(&six->sin6_addr, &given_six->sin6_addr) ? GIVEN : IPV6;
}

/* Binding fails unless a device serves the address. */
static bool try_listening(struct sockaddr *address)
{
    struct rdma_cm_id *id;
    if (relay_verbs.rdma_create_id(relay_verbs.events, &id, NULL, RDMA_PS_TCP) != 0)
        return false;
    if (relay_verbs.rdma_bind_addr(id, address) != 0 || !id->verbs ||
        relay_verbs.rdma_listen(id, BACKLOG) != 0) {
        relay_verbs.rdma_destroy_id(id);
        return false;
    }
    relay_verbs.listener = id;
    relay_verbs.device = id->verbs;
    return true;
}

static const struct ifaddrs *listen_on_best(const struct ifaddrs *entries, const struct mesh_address *given,
                                            const char *interface)
{
    for (enum rank rank = GIVEN; rank < UNFIT; rank++) {
        for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
            if (rank_of(entry, given, interface) == rank && try_listening(entry->ifa_addr))
                return entry;
        }
    }
    return NULL;
}

bool relay_fabric_listen(struct mesh_address *address, const char *interface, struct relay_rdma_text *text)
{
    if (!load(text))
        return false;
    relay_verbs.events = relay_verbs.rdma_create_event_channel();
    if (!relay_verbs.events || fcntl(relay_verbs.events->fd, F_SETFL, O_NONBLOCK) != 0)
        return relay_rdma_say(
            text,
            "librdmacm cannot start (%s): it needs /dev/infiniband/rdma_cm, from the module "
            "rdma_ucm, and the device's provider for libibverbs",
            strerror(errno));
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return relay_rdma_say(text, "the network interfaces cannot be listed: %s", strerror(errno));
    const struct ifaddrs *entry = listen_on_best(entries, address, interface);
    if (entry) {
        char host[NI_MAXHOST] = "";
        address->storage = relay_verbs.listener->route.addr.src_storage;
        address->size =
            address->storage.ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
        (void)getnameinfo(entry->ifa_addr, address->size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
        relay_rdma_say(text, "%s at %s (%s)", relay_verbs.ibv_get_device_name(relay_verbs.device->device),
                       host, entry->ifa_name);
    } else if (interface) {
        relay_rdma_say(text, "no RDMA device serves an address of the interface '%s'", interface);
    } else {
        relay_rdma_say(text, "no RDMA device has a network interface that is up and has an IP address");
    }
    freeifaddrs(entries);
    return entry != NULL;
}
