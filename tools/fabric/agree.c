/* Two rounds, in each of which every node sends a ballot to every other: an offer, and then whether it has
 * connected. Both always take place, so that the TCP connections are in step for a job that falls back on
 * them. */
#include "tools/fabric/agree.h"

#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/compiler.h"

#define NS_PER_MS 1000000

/* In rising order of how well it explains a refusal. */
enum vote {
    AGREES,
    FOLLOWS, /* another node's refusal */
    TIMED_OUT,
    REFUSES,
    LOST,
};

struct ballot {
    uint64_t vote;
    uint64_t lockable;
    struct mesh_address address;
    unsigned char key[FABRIC_KEY_SIZE];
    struct job_fabric_text why;
};

struct round {
    struct ballot ballots[JOB_MAX_NODES];
    size_t received[JOB_MAX_NODES];
};

static struct fabric_party *party;
static struct fabric_peer peers[JOB_MAX_NODES];

static uint64_t after_ms(unsigned ms)
{
    return base_clock_ns() + (uint64_t)ms * NS_PER_MS;
}

static bool is_awaited(const struct round *round, unsigned peer)
{
    return peer != party->shape.node && round->received[peer] < sizeof(struct ballot);
}

/* The connection is out of step now, so both ends must see it as ended. */
static void give_up_on(struct round *round, unsigned peer)
{
    shutdown(party->sockets[peer], SHUT_RDWR);
    round->ballots[peer] = (struct ballot){.vote = LOST};
    fabric_say(&round->ballots[peer].why, "it was lost before the program started");
    round->received[peer] = sizeof(struct ballot);
}

static void receive(struct round *round, unsigned peer)
{
    struct ballot *ballot = &round->ballots[peer];
    size_t *done = &round->received[peer];
    ssize_t got = recv(party->sockets[peer], (char *)ballot + *done, sizeof *ballot - *done, MSG_DONTWAIT);
    if (got > 0)
        *done += (size_t)got;
    ballot->why.text[sizeof ballot->why.text - 1] = '\0';
    if (got == 0 || (got < 0 && errno != EAGAIN) || (*done == sizeof *ballot && ballot->vote > LOST))
        give_up_on(round, peer);
}

/* Waits for ballots or for `also`. Returns false at the deadline. */
static bool wait_once(struct round *round, int also, uint64_t deadline)
{
    struct pollfd polled[JOB_MAX_NODES + 1];
    unsigned count = party->shape.node_count;
    for (unsigned peer = 0; peer < count; peer++)
        polled[peer] =
            (struct pollfd){.fd = is_awaited(round, peer) ? party->sockets[peer] : -1, .events = POLLIN};
    polled[count] = (struct pollfd){.fd = also, .events = POLLIN};
    uint64_t now = base_clock_ns();
    if (now >= deadline)
        return false;
    poll(polled, count + 1, (int)BASE_MIN((deadline - now) / NS_PER_MS + 1, INT32_MAX));
    for (unsigned peer = 0; peer < count; peer++) {
        if (polled[peer].revents)
            receive(round, peer);
    }
    return true;
}

/* The first node with the highest of the votes that have arrived. */
static unsigned deciding_node(const struct round *round)
{
    unsigned found = party->shape.node;
    for (unsigned node = party->shape.node_count; node-- > 0;) {
        if (!is_awaited(round, node) && round->ballots[node].vote >= round->ballots[found].vote)
            found = node;
    }
    return found;
}

static bool all_agree(const struct round *round)
{
    return round->ballots[deciding_node(round)].vote == AGREES;
}

static void exchange(struct round *round)
{
    for (unsigned peer = 0; peer < party->shape.node_count; peer++) {
        if (peer == party->shape.node)
            continue;
        struct ballot ballot = round->ballots[party->shape.node];
        memcpy(ballot.key, peers[peer].own_key, sizeof ballot.key);
        if (send(party->sockets[peer], &ballot, sizeof ballot, MSG_NOSIGNAL) != sizeof ballot)
            give_up_on(round, peer);
    }
    uint64_t deadline = after_ms(party->answer_ms);
    for (unsigned peer = 0; peer < party->shape.node_count; peer++) {
        while (is_awaited(round, peer)) {
            if (!wait_once(round, -1, deadline))
                give_up_on(round, peer);
        }
    }
}

static void make_offer(struct ballot *offer)
{
    offer->address.size = sizeof offer->address.storage;
    getsockname(party->sockets[party->shape.node == 0], (struct sockaddr *)&offer->address.storage,
                &offer->address.size);
    offer->vote =
        fabric_listen(&party->shape, &offer->address, party->interface, &offer->lockable, &offer->why)
            ? AGREES
            : REFUSES;
    for (unsigned peer = 0; peer < party->shape.node_count; peer++)
        randombytes_buf(peers[peer].own_key, sizeof peers[peer].own_key);
}

static enum vote connect_all(const struct round *offers, struct round *results, struct job_fabric_text *why)
{
    uint64_t lockable = UINT64_MAX, deadline = after_ms(party->connect_ms);
    for (unsigned node = 0; node < party->shape.node_count; node++) {
        const struct ballot *offer = &offers->ballots[node];
        lockable = BASE_MIN(lockable, offer->lockable);
        peers[node].address = offer->address;
        memcpy(peers[node].key, offer->key, sizeof offer->key);
    }
    party->shape.ring_size = fabric_shape_ring_size(&party->shape, lockable);
    enum fabric_state state = fabric_connect(&party->shape, peers, why);
    for (; state == FABRIC_CONNECTING; state = fabric_advance(why)) {
        if (!wait_once(results, fabric_events(), deadline)) {
            fabric_say(why, "the connection to node %u was not made within %u s", fabric_missing(),
                       party->connect_ms / 1000);
            return TIMED_OUT;
        }
        if (!all_agree(results))
            return FOLLOWS;
    }
    return state == FABRIC_CONNECTED ? AGREES : REFUSES;
}

enum job_fabric_outcome fabric_agree(struct fabric_party *given, struct job_fabric_text *why)
{
    static struct round offers, results;
    party = given;
    make_offer(&offers.ballots[party->shape.node]);
    exchange(&offers);
    struct ballot *own = &results.ballots[party->shape.node];
    own->vote = all_agree(&offers) ? connect_all(&offers, &results, &own->why) : FOLLOWS;
    exchange(&results);
    if (all_agree(&results))
        return JOB_FABRIC_CONNECTED;
    const struct round *round = all_agree(&offers) ? &results : &offers;
    unsigned node = deciding_node(round);
    fabric_say(why, "node %u cannot use RDMA: %s", node, round->ballots[node].why.text);
    return round->ballots[node].vote == TIMED_OUT ? JOB_FABRIC_TIMED_OUT : JOB_FABRIC_REFUSED;
}
