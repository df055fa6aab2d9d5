/* Loads the libraries, and finds the address on which to listen. */
#include "tools/fabric/verbs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "tools/fabric/connect.h"

/* As many as the largest job makes, and the most that the kernel allows by default. */
#define BACKLOG 1024
/* A large job's rings take at most this part of the machine's memory. */
#define MEMORY_SHARE 128

/* The order in which addresses are tried. */
enum rank {
    GIVEN,
    IPV4,
    IPV6,
    UNFIT
};

struct fabric_verbs fabric_verbs;

static bool load(struct job_fabric_text *why)
{
#define ENTRY(name) {#name, &fabric_verbs.name},
    static const struct {
        const char *name;
        void *pointer;
    } entries[] = {FABRIC_VERBS_FUNCTIONS(ENTRY)};
#undef ENTRY
    /* It depends on libibverbs, so dlsym searches both. */
    void *library = dlopen("librdmacm.so.1", RTLD_NOW);
    for (size_t i = 0; i < BASE_COUNT(entries); i++) {
        void *function = library ? dlsym(library, entries[i].name) : NULL;
        if (!function)
            return fabric_say(why, "rdma-core cannot be loaded: %s", dlerror());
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
    if (fabric_verbs.rdma_create_id(fabric_verbs.events, &id, NULL, RDMA_PS_TCP) != 0)
        return false;
    if (fabric_verbs.rdma_bind_addr(id, address) != 0 || !id->verbs ||
        fabric_verbs.rdma_listen(id, BACKLOG) != 0) {
        fabric_verbs.rdma_destroy_id(id);
        return false;
    }
    fabric_verbs.listener = id;
    fabric_verbs.device = id->verbs;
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

static bool may_lock_enough(const struct fabric_shape *shape, uint64_t *lockable, struct job_fabric_text *why)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t least = fabric_shape_memory(shape, FABRIC_LEAST_RING);
    uint64_t share = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / MEMORY_SHARE;
    *lockable = BASE_MIN(limit.rlim_max, BASE_MAX(share, FABRIC_SMALL_TOTAL));
    return limit.rlim_max >= least ||
           fabric_say(
               why,
               "%u nodes need %ju KiB of locked memory each, and the limit is %ju KiB: raise 'ulimit -l'",
               shape->node_count, (uintmax_t)least >> 10, (uintmax_t)limit.rlim_max >> 10);
}

bool fabric_listen(const struct fabric_shape *shape, struct mesh_address *address, const char *interface,
                   uint64_t *lockable, struct job_fabric_text *text)
{
    if (!fabric_present(text) || !may_lock_enough(shape, lockable, text) || !load(text))
        return false;
    fabric_verbs.events = fabric_verbs.rdma_create_event_channel();
    if (!fabric_verbs.events || fcntl(fabric_verbs.events->fd, F_SETFL, O_NONBLOCK) != 0)
        return fabric_say(text,
                          "librdmacm cannot start (%s): it needs /dev/infiniband/rdma_cm, from the module "
                          "rdma_ucm, and the device's provider for libibverbs",
                          strerror(errno));
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return fabric_say(text, "the network interfaces cannot be listed: %s", strerror(errno));
    const struct ifaddrs *entry = listen_on_best(entries, address, interface);
    if (entry) {
        char host[NI_MAXHOST] = "";
        address->storage = fabric_verbs.listener->route.addr.src_storage;
        address->size =
            address->storage.ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
        (void)getnameinfo(entry->ifa_addr, address->size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
        fabric_say(text, "%s at %s (%s)", fabric_verbs.ibv_get_device_name(fabric_verbs.device->device), host,
                   entry->ifa_name);
    } else if (interface) {
        fabric_say(text, "no RDMA device serves an address of the interface '%s'", interface);
    } else {
        fabric_say(text, "no RDMA device has a network interface that is up and has an IP address");
    }
    freeifaddrs(entries);
    return entry != NULL;
}

bool fabric_usable(const char *interface, struct job_fabric_text *text)
{
    struct fabric_shape shape = {.node_count = 2, .channel_count = 1};
    struct mesh_address address = mesh_address_any(AF_INET);
    return fabric_listen(&shape, &address, interface, &(uint64_t){0}, text);
}
