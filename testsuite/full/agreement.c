/* Nodes that differ come to one decision on RDMA, and leave their other connections in step. It needs a
 * device. The argument is the number of nodes. */
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "support/check.h"
#include "tools/fabric/agree.h"

#define PATIENCE_MS 600000
#define MOST_NODES 8
#define CHANNELS 2

/* What is special about the last node. */
static const struct trial {
    int resource;
    rlim_t limit;
    unsigned connect_ms;
    enum job_fabric_outcome outcome;
    const char *why;
} trials[] = {
    {RLIMIT_MEMLOCK, 64 << 10, PATIENCE_MS, JOB_FABRIC_REFUSED, "the limit is 64 KiB"},
    /* This one fails only while the others are connecting. */
    {RLIMIT_DATA, 6 << 20, PATIENCE_MS, JOB_FABRIC_REFUSED, "cannot be mapped"},
    {RLIMIT_CORE, 0, 0, JOB_FABRIC_TIMED_OUT, "was not made within 0 s"},
    {RLIMIT_MEMLOCK, 0, PATIENCE_MS, JOB_FABRIC_CONNECTED, NULL},
};

static unsigned count;
static int sockets[MOST_NODES][MOST_NODES];

static void trade(unsigned node, uint32_t word)
{
    for (unsigned peer = 0; peer < count; peer++)
        CHECK(peer == node || write(sockets[node][peer], &word, sizeof word) == sizeof word);
    for (unsigned peer = 0; peer < count; peer++) {
        uint32_t got = word;
        CHECK(peer == node || read(sockets[node][peer], &got, sizeof got) == sizeof got);
        CHECK_EQUAL(got, word);
    }
}

static void be_node(unsigned node, const struct trial *trial)
{
    bool special = node == count - 1;
    struct fabric_shape shape = {node, count, CHANNELS, 0};
    rlim_t limit = trial->outcome == JOB_FABRIC_CONNECTED ? fabric_shape_memory(&shape, FABRIC_LEAST_RING)
                                                          : trial->limit;
    CHECK(!special || setrlimit(trial->resource, &(struct rlimit){limit, limit}) == 0);
    struct fabric_party party = {.shape = shape,
                                 .sockets = sockets[node],
                                 .answer_ms = PATIENCE_MS,
                                 .connect_ms = special ? trial->connect_ms : PATIENCE_MS};
    struct job_fabric_text why, name;
    CHECK_EQUAL(fabric_agree(&party, &why), trial->outcome);
    fabric_say(&name, "node %u cannot", count - 1);
    CHECK(!trial->why || (strstr(why.text, trial->why) && strstr(why.text, name.text)));
    trade(node, trial->why ? 1 : party.shape.ring_size);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    count = (unsigned)strtoul(argv[1], NULL, 10);
    CHECK(count >= 2 && count <= MOST_NODES);
    for (unsigned node = 0; node < count; node++) {
        sockets[node][node] = -1;
        for (unsigned peer = 0; peer < node; peer++) {
            int pair[2];
            CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
            sockets[node][peer] = pair[0];
            sockets[peer][node] = pair[1];
        }
    }
    for (size_t i = 0; i < BASE_COUNT(trials); i++) {
        for (unsigned node = 0; node < count; node++) {
            if (fork() == 0) {
                be_node(node, &trials[i]);
                _exit(0);
            }
        }
        for (int status; wait(&status) > 0;)
            CHECK_EQUAL(status, 0);
    }
    return 0;
}
