/* Who may connect to a node's RDMA listener. Each party is a process. It needs a device. */
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"
#include "tools/fabric/connect.h"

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

static enum fabric_state take_part(unsigned node, enum key shown, struct job_fabric_text *why)
{
    static struct fabric_peer peers[2];
    struct fabric_shape shape = {node, 2, 1, FABRIC_LEAST_RING};
    struct mesh_address own = {0};
    CHECK(fabric_listen(&shape, &own, NULL, &(uint64_t){0}, why));
    if (node == 0) {
        board->address = own;
        board->listening = true;
    }
    peers[!node] = (struct fabric_peer){board->address, {node ? OF_CALLER : OF_LISTENER}, {shown}};
    enum fabric_state state = fabric_connect(&shape, peers, why);
    for (; state == FABRIC_CONNECTING; state = fabric_advance(why))
        poll(&(struct pollfd){.fd = fabric_events(), .events = POLLIN}, 1, -1);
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
        struct job_fabric_text why;
        alarm(120);
        board->whole = take_part(0, shown, &why) == FABRIC_CONNECTED;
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
        struct job_fabric_text why;
        CHECK_EQUAL(take_part(1, shown, &why), refusal ? FABRIC_FAILED : FABRIC_CONNECTED);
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
