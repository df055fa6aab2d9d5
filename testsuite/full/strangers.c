/* Who may connect to a node's RDMA listener. Each party is a process, as a relay is. It needs a device. */
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"
#include "tools/relay/fabric.h"

/* The first byte of each key. */
enum key {
    OF_LISTENER = 1,
    OF_CALLER,
    WRONG
};

static struct board {
    struct mesh_address address;
    _Atomic bool listening, whole;
} * board;

static enum relay_fabric_state take_part(unsigned node, enum key shown, struct relay_rdma_text *why)
{
    static struct relay_fabric_peer peers[2];
    static struct relay_flow flows[2];
    struct mesh_address own = {0};
    CHECK(relay_fabric_listen(&own, NULL, why));
    if (node == 0) {
        board->address = own;
        board->listening = true;
    }
    peers[!node] = (struct relay_fabric_peer){board->address, {node ? OF_CALLER : OF_LISTENER}, {shown}};
    struct job_rings_shape shape = {.node = node, .node_count = 2};
    CHECK(relay_flow_fit(&shape, relay_flow_least_memory(2)));
    struct job_rings *rings =
        mmap(NULL, job_rings_size(&shape), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    rings->shape = shape;
    enum relay_fabric_state state = relay_fabric_connect(rings, peers, flows, why);
    for (; state == RELAY_FABRIC_CONNECTING; state = relay_fabric_advance(why))
        poll(&(struct pollfd){.fd = relay_fabric_descriptor(RELAY_FABRIC_EVENTS), .events = POLLIN}, 1, -1);
    return state;
}

static void await(const _Atomic bool *flag)
{
    while (!*flag)
        usleep(10000);
}

static pid_t start_listener(enum key shown)
{
    board->listening = board->whole = false;
    pid_t child = fork();
    if (child == 0) {
        struct relay_rdma_text why;
        alarm(120);
        board->whole = take_part(0, shown, &why) == RELAY_FABRIC_CONNECTED;
        pause();
    }
    await(&board->listening);
    return child;
}

/* `refusal` is NULL if the call must succeed. */
static void call(enum key shown, const char *refusal)
{
    pid_t child = fork();
    if (child == 0) {
        struct relay_rdma_text why;
        CHECK_EQUAL(take_part(1, shown, &why), refusal ? RELAY_FABRIC_FAILED : RELAY_FABRIC_CONNECTED);
        CHECK(!refusal || strstr(why.text, refusal));
        if (!refusal)
            await(&board->whole);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void)
{
    alarm(120);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t listener = start_listener(OF_CALLER);
    call(WRONG, "REJECTED");
    call(OF_CALLER, "REJECTED");
    CHECK(!board->whole);
    call(OF_LISTENER, NULL);
    /* A replay. */
    call(OF_LISTENER, "REJECTED");
    kill(listener, SIGKILL);

    listener = start_listener(WRONG);
    call(OF_LISTENER, "a stranger answered");
    kill(listener, SIGKILL);
    while (wait(NULL) > 0) {
    }
    return 0;
}
