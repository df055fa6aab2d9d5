/* Nodes as threads, on loopback listeners of the test's own. */
#include "tools/mesh/mesh.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "support/unit.h"

#define MAX_NODES 12
#define CHANNELS 3
#define PATIENT_MS 60000
/* More than a listener keeps. */
#define OUTSIDERS 300

struct node {
    struct mesh mesh;
    pthread_t thread;
    bool whole;
    int sockets[CHANNELS * MAX_NODES];
    struct mesh_error error;
};

static struct mesh_secret secret;
static struct mesh_address addresses[MAX_NODES];
static struct node nodes[MAX_NODES];

static void prepare(unsigned count)
{
    assert_true(mesh_new_secret(&secret));
    for (unsigned i = 0; i < count; i++) {
        addresses[i] = mesh_address_loopback();
        nodes[i].mesh = (struct mesh){.node = i,
                                      .node_count = count,
                                      .addresses = addresses,
                                      .secret = &secret,
                                      .listener = mesh_listen(&addresses[i]),
                                      .timeout_ms = PATIENT_MS};
        assert_true(nodes[i].mesh.listener >= 0);
    }
}

static void *join(void *argument)
{
    struct node *node = argument;
    node->whole = mesh_join(&node->mesh, node->sockets, &node->error);
    return NULL;
}

static void start(unsigned from, unsigned to)
{
    for (unsigned i = from; i < to; i++)
        assert_int_equal(pthread_create(&nodes[i].thread, NULL, join, &nodes[i]), 0);
}

static void expect_link(unsigned first, unsigned from, unsigned to)
{
    int fd = nodes[from].sockets[first + to];
    int no_delay = 0;
    socklen_t size = sizeof no_delay;
    assert_int_equal(getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &no_delay, &size), 0);
    assert_true(no_delay);
    assert_false(fcntl(fd, F_GETFL) & O_NONBLOCK);
    unsigned sent = from * MAX_NODES + to;
    unsigned received = 0;
    assert_int_equal(write(fd, &sent, sizeof sent), sizeof sent);
    assert_int_equal(read(nodes[to].sockets[first + from], &received, sizeof received), sizeof received);
    assert_int_equal(received, sent);
}

static void expect_full_mesh(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        pthread_join(nodes[i].thread, NULL);
        assert_true(nodes[i].whole);
        assert_int_equal(nodes[i].sockets[i], -1);
    }
    for (unsigned first = 0; first <= nodes->mesh.extra_channels * count; first += count) {
        for (unsigned pair = 0; pair < count * count; pair++) {
            if (pair / count != pair % count)
                expect_link(first, pair / count, pair % count);
        }
        for (unsigned pair = 0; pair < count * count; pair++)
            close(nodes[pair / count].sockets[first + pair % count]);
    }
}

static void expect_failure(struct node *node, const char *message)
{
    join(node);
    assert_false(node->whole);
    assert_string_equal(node->error.text, message);
    assert_int_equal(node->sockets[0], -1);
    assert_int_equal(node->sockets[1], -1);
}

static int connect_to(unsigned node)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&addresses[node].storage, addresses[node].size), 0);
    return fd;
}

static void every_pair_is_linked(void **state)
{
    (void)state;
    for (unsigned count = 1; count <= MAX_NODES; count++) {
        prepare(count);
        for (unsigned i = 0; i < count; i++)
            nodes[i].mesh.extra_channels = count % CHANNELS;
        start(0, count);
        expect_full_mesh(count);
    }
}

static void listeners_are_on_loopback(void **state)
{
    (void)state;
    prepare(1);
    struct sockaddr_in name = {0};
    socklen_t size = sizeof name;
    assert_int_equal(getsockname(nodes[0].mesh.listener, (struct sockaddr *)&name, &size), 0);
    assert_int_equal(ntohl(name.sin_addr.s_addr), INADDR_LOOPBACK);
    join(&nodes[0]);
    assert_int_equal(fcntl(nodes[0].mesh.listener, F_GETFD), -1);
}

static void silent_and_babbling_outsiders_hold_nothing_up(void **state)
{
    (void)state;
    prepare(3);
    start(0, 1);
    int outsiders[OUTSIDERS];
    uint64_t seed = 1;
    for (unsigned i = 0; i < OUTSIDERS; i++) {
        outsiders[i] = connect_to(0);
        for (uint64_t words = i % 2 ? 0 : unit_random(&seed) % 16; words > 0; words--)
            (void)send(outsiders[i], &(uint64_t){unit_random(&seed)}, sizeof(uint64_t), MSG_NOSIGNAL);
    }
    start(1, 3);
    expect_full_mesh(3);
    for (unsigned i = 0; i < OUTSIDERS; i++) {
        char byte;
        assert_true(read(outsiders[i], &byte, 1) <= 0);
        close(outsiders[i]);
    }
}

static void a_node_of_another_job_does_not_join(void **state)
{
    (void)state;
    prepare(2);
    start(0, 1);
    struct mesh_secret other;
    assert_true(mesh_new_secret(&other));
    struct mesh_address own = mesh_address_loopback();
    struct node outsider = {.mesh = nodes[1].mesh};
    outsider.mesh.secret = &other;
    outsider.mesh.listener = mesh_listen(&own);
    expect_failure(&outsider,
                   "node 1 cannot join node 0: it keeps hanging up, as it would if its secret were another");
    start(1, 2);
    expect_full_mesh(2);
}

static void a_node_that_is_hung_up_on_calls_again(void **state)
{
    (void)state;
    prepare(2);
    start(1, 2);
    assert_int_equal(fcntl(nodes[0].mesh.listener, F_SETFL, 0), 0);
    close(accept(nodes[0].mesh.listener, NULL, NULL));
    assert_int_equal(fcntl(nodes[0].mesh.listener, F_SETFL, O_NONBLOCK), 0);
    start(0, 1);
    expect_full_mesh(2);
}

static void a_missing_node_is_named(void **state)
{
    (void)state;
    prepare(2);
    nodes[0].mesh.timeout_ms = nodes[1].mesh.timeout_ms = 20;
    expect_failure(&nodes[1], "node 0 did not reach node 1 within 0 s (--join-timeout)");
    expect_failure(&nodes[0], "node 1 did not reach node 0 within 0 s (--join-timeout)");
}

/* Node 3 keeps the mesh from being whole, and its time-out outlasts the test's. */
static void a_node_that_hangs_up_ends_the_wait(void **state)
{
    (void)state;
    prepare(4);
    nodes[0].mesh.liveness = nodes[0].sockets;
    nodes[0].mesh.timeout_ms = INT32_MAX;
    start(0, 1);
    nodes[1].mesh.node_count = 2;
    join(&nodes[1]);
    close(nodes[1].sockets[0]);
    pthread_join(nodes[0].thread, NULL);
    assert_false(nodes[0].whole);
    assert_int_equal(nodes[0].error.peer, 1);
    assert_string_equal(nodes[0].error.text, "node 1 has died before the program started");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_is_linked),
        cmocka_unit_test(listeners_are_on_loopback),
        cmocka_unit_test(silent_and_babbling_outsiders_hold_nothing_up),
        cmocka_unit_test(a_node_of_another_job_does_not_join),
        cmocka_unit_test(a_node_that_is_hung_up_on_calls_again),
        cmocka_unit_test(a_missing_node_is_named),
        cmocka_unit_test(a_node_that_hangs_up_ends_the_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
