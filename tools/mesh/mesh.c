#include "tools/mesh/mesh.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/compiler.h"
#include "common/job/launch.h"

#define NS_PER_MS 1000000

/* Unproved connections that a listener keeps. One more replaces the oldest, so that outsiders cannot use up
 * the descriptors. If that was a real node, it calls again. */
#define LEAST_INCOMING 128
#define MAX_INCOMING (2 * JOB_MAX_NODES)
#define MAX_CALLS 32

/* A slot holds one connection that is not proved yet. Slot i, below FIRST_INCOMING, makes the call for
 * sockets[i]. In its handshake a caller adds channel * node_count to its own number. */
#define FIRST_INCOMING JOB_MAX_NODES
#define SLOTS (FIRST_INCOMING + MAX_INCOMING)

struct joining {
    const struct mesh *mesh;
    int *sockets;
    struct mesh_error *error;
    uint64_t deadline_ms;
    bool gone[JOB_MAX_NODES];
    unsigned accepted, most_incoming;
    unsigned calls[JOB_MAX_NODES];
    struct mesh_handshake handshakes[SLOTS];
    struct pollfd polled[SLOTS]; /* fd is -1 in a free slot; POLLOUT while a call is connecting */
};

bool mesh_new_secret(struct mesh_secret *secret)
{
    if (sodium_init() < 0)
        return false;
    randombytes_buf(secret->bytes, sizeof secret->bytes);
    return true;
}

void mesh_forget_secret(struct mesh_secret *secret)
{
    sodium_memzero(secret->bytes, sizeof secret->bytes);
}

static int new_socket(const struct mesh_address *address)
{
    return socket(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int mesh_listen(struct mesh_address *address)
{
    struct sockaddr *name = (struct sockaddr *)&address->storage;
    int listener = new_socket(address);
    if (listener < 0)
        return -1;
    if (bind(listener, name, address->size) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, name, &address->size) == 0)
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

static uint64_t now_ms(void)
{
    return base_clock_ns() / NS_PER_MS;
}

/* Only the first failure is kept. The other nodes then have `linger_ms` left to arrive. */
__attribute__((format(printf, 3, 4))) static void record_failure(struct joining *joining, unsigned peer,
                                                                 const char *format, ...)
{
    struct mesh_error *error = joining->error;
    if (*error->text)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->peer = peer;
    uint64_t end_ms = now_ms() + joining->mesh->linger_ms;
    joining->deadline_ms = BASE_MIN(joining->deadline_ms, end_ms);
}

static bool fail(struct joining *joining, unsigned peer, const char *cause)
{
    record_failure(joining, peer, "node %u cannot join node %u: %s", joining->mesh->node, peer, cause);
    return false;
}

static unsigned socket_count(const struct mesh *mesh)
{
    return (1 + mesh->extra_channels) * mesh->node_count;
}

static bool is_connected(const struct joining *joining, unsigned peer)
{
    for (unsigned index = peer; index < socket_count(joining->mesh); index += joining->mesh->node_count) {
        if (joining->sockets[index] < 0)
            return false;
    }
    return true;
}

/* Returns the node count if there is none. */
static unsigned first_missing(const struct joining *joining)
{
    unsigned peer = joining->mesh->first_node;
    while (peer < joining->mesh->node_count &&
           (peer == joining->mesh->node || is_connected(joining, peer) || joining->gone[peer]))
        peer++;
    return peer;
}

static void hang_up(struct joining *joining, unsigned slot)
{
    if (joining->polled[slot].fd >= 0)
        close(joining->polled[slot].fd);
    joining->polled[slot] = (struct pollfd){.fd = -1};
}

static bool call(struct joining *joining, unsigned slot)
{
    unsigned peer = slot % joining->mesh->node_count;
    const struct mesh_address *address = &joining->mesh->addresses[peer];
    hang_up(joining, slot);
    if (joining->calls[slot]++ == MAX_CALLS)
        return fail(joining, peer, "it keeps hanging up, as it would if its secret were another");
    int fd = new_socket(address);
    joining->polled[slot] = (struct pollfd){.fd = fd, .events = POLLOUT};
    if (fd < 0 ||
        (connect(fd, (const struct sockaddr *)&address->storage, address->size) != 0 && errno != EINPROGRESS))
        return fail(joining, peer, strerror(errno));
    return true;
}

static bool keep(struct joining *joining, unsigned slot, unsigned index)
{
    int fd = joining->polled[slot].fd;
    int on = 1;
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 || fcntl(fd, F_SETFL, 0) != 0)
        return fail(joining, index % joining->mesh->node_count, strerror(errno));
    joining->sockets[index] = fd;
    joining->polled[slot].fd = -1;
    return true;
}

static bool serve_call(struct joining *joining, unsigned slot)
{
    unsigned peer = slot % joining->mesh->node_count;
    struct pollfd *polled = &joining->polled[slot];
    struct mesh_handshake *handshake = &joining->handshakes[slot];
    if (polled->events == POLLOUT) {
        int cause = 0;
        socklen_t size = sizeof cause;
        (void)getsockopt(polled->fd, SOL_SOCKET, SO_ERROR, &cause, &size);
        if (cause)
            return fail(joining, peer, strerror(cause));
        *handshake =
            mesh_handshake_call(polled->fd, joining->mesh->secret, slot - peer + joining->mesh->node, peer);
        polled->events = POLLIN;
    }
    switch (mesh_handshake_advance(handshake)) {
    case MESH_HANDSHAKE_PROVED:
        return keep(joining, slot, slot);
    case MESH_HANDSHAKE_BROKEN:
        return call(joining, slot);
    case MESH_HANDSHAKE_REFUSED:
        return fail(joining, peer, "what listens at its address does not hold the job's secret");
    default:
        return true;
    }
}

static bool serve_incoming(struct joining *joining, unsigned slot)
{
    enum mesh_handshake_state state = mesh_handshake_advance(&joining->handshakes[slot]);
    unsigned index = joining->handshakes[slot].peer, peer = index % joining->mesh->node_count;
    if (state == MESH_HANDSHAKE_PROVED && peer > joining->mesh->node && index < socket_count(joining->mesh) &&
        joining->sockets[index] < 0) {
        unsigned version = joining->handshakes[slot].peer_version;
        if (version != JOB_LAUNCH_VERSION)
            record_failure(
                joining, peer,
                "node %u is refused: its openpop has protocol version %u, and that of node %u has %d", peer,
                version, joining->mesh->node, JOB_LAUNCH_VERSION);
        return keep(joining, slot, index);
    }
    if (state >= MESH_HANDSHAKE_PROVED)
        hang_up(joining, slot);
    return true;
}

static bool drop_oldest_incoming(struct joining *joining)
{
    for (unsigned age = 0; age < joining->most_incoming; age++) {
        unsigned slot = FIRST_INCOMING + (joining->accepted + age) % joining->most_incoming;
        if (joining->polled[slot].fd >= 0) {
            hang_up(joining, slot);
            return true;
        }
    }
    return false;
}

static bool accept_incoming(struct joining *joining)
{
    int fd = accept4(joining->mesh->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        int cause = errno;
        /* Other errors are those of the one connection, which accept passes on. */
        if ((cause == EMFILE || cause == ENFILE) && !drop_oldest_incoming(joining))
            return fail(joining, first_missing(joining), strerror(cause));
        return true;
    }
    unsigned slot = FIRST_INCOMING + joining->accepted++ % joining->most_incoming;
    hang_up(joining, slot);
    joining->polled[slot] = (struct pollfd){.fd = fd, .events = POLLIN};
    joining->handshakes[slot] = mesh_handshake_answer(fd, joining->mesh->secret, joining->mesh->node);
    return true;
}

static bool serve_once(struct joining *joining, int timeout_ms)
{
    /* poll refuses more entries than RLIMIT_NOFILE, unused ones included. */
    struct pollfd live[1 + SLOTS + JOB_MAX_NODES] = {{.fd = joining->mesh->listener, .events = POLLIN}};
    unsigned slots[BASE_COUNT(live)];
    unsigned count = 1;
    for (unsigned slot = 0; slot < FIRST_INCOMING + joining->most_incoming; slot++) {
        if (joining->polled[slot].fd >= 0) {
            live[count] = joining->polled[slot];
            slots[count++] = slot;
        }
    }
    unsigned first_lifeline = count;
    const int *liveness = joining->mesh->liveness;
    for (unsigned peer = 0; liveness && peer < joining->mesh->node_count; peer++) {
        if (liveness[peer] >= 0 && !joining->gone[peer]) {
            live[count] = (struct pollfd){.fd = liveness[peer], .events = POLLIN};
            slots[count++] = peer;
        }
    }
    if (poll(live, count, timeout_ms) < 0)
        return errno == EINTR || fail(joining, first_missing(joining), strerror(errno));
    for (unsigned i = 1; i < count; i++) {
        if (live[i].revents && i >= first_lifeline) {
            joining->gone[slots[i]] = true;
            record_failure(joining, slots[i], "node %u has died before the program started", slots[i]);
        } else if (live[i].revents &&
                   !(slots[i] < FIRST_INCOMING ? serve_call : serve_incoming)(joining, slots[i])) {
            return false;
        }
    }
    return !live[0].revents || first_missing(joining) == joining->mesh->node_count ||
           accept_incoming(joining);
}

static bool connect_all(struct joining *joining)
{
    const struct mesh *mesh = joining->mesh;
    if (sodium_init() < 0)
        return fail(joining, first_missing(joining), "libsodium cannot start");
    for (unsigned slot = 0; slot < socket_count(mesh); slot++) {
        unsigned peer = slot % mesh->node_count;
        if (peer >= mesh->first_node && peer < mesh->node && !call(joining, slot))
            return false;
    }
    while (first_missing(joining) < mesh->node_count) {
        uint64_t now = now_ms();
        if (now >= joining->deadline_ms) {
            record_failure(joining, first_missing(joining),
                           "node %u did not reach node %u within %u s (--join-timeout)",
                           first_missing(joining), mesh->node, mesh->timeout_ms / 1000);
            return false;
        }
        if (!serve_once(joining, (int)(joining->deadline_ms - now)))
            return false;
    }
    return !*joining->error->text;
}

bool mesh_join(const struct mesh *mesh, int sockets[], struct mesh_error *error)
{
    struct joining joining = {.mesh = mesh,
                              .sockets = sockets,
                              .error = error,
                              .deadline_ms = now_ms() + mesh->timeout_ms,
                              .most_incoming = BASE_MAX(2 * socket_count(mesh), LEAST_INCOMING)};
    *error = (struct mesh_error){0};
    for (unsigned slot = 0; slot < SLOTS; slot++)
        joining.polled[slot].fd = -1;
    for (unsigned index = 0; index < socket_count(mesh); index++)
        sockets[index] = -1;

    bool whole = connect_all(&joining);

    close(mesh->listener);
    for (unsigned slot = 0; slot < SLOTS; slot++)
        hang_up(&joining, slot);
    return whole;
}
