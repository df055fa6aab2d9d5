/* Two ends of a handshake, with the test carrying the bytes between them. */
#include "tools/mesh/handshake.h"

#include <sodium.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/unit.h"

#define TRANSCRIPT_SIZE (sizeof(struct mesh_hello) + MESH_NONCE_SIZE + 2 * MESH_PROOF_SIZE)
#define NO_BYTE SIZE_MAX
#define CALLER_NODE 5
#define LISTENER_NODE 2

enum {
    CALLER,
    LISTENER
};

static const struct mesh_secret secret = {"the job's secret, of 32 bytes..."};
static const struct mesh_secret other_secret = {"the job's secret, of 32 bytes..!"};

struct connection {
    struct mesh_handshake ends[2];
    int taps[2];
    unsigned char transcript[TRANSCRIPT_SIZE];
    size_t size;
};

static struct connection open_connection(const struct mesh_secret *callers_secret)
{
    int pairs[2][2];
    for (int end = 0; end < 2; end++)
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pairs[end]), 0);
    return (struct connection){
        .ends = {mesh_handshake_call(pairs[CALLER][0], callers_secret, CALLER_NODE, LISTENER_NODE),
                 mesh_handshake_answer(pairs[LISTENER][0], &secret, LISTENER_NODE)},
        .taps = {pairs[CALLER][1], pairs[LISTENER][1]},
    };
}

static void close_connection(struct connection *connection)
{
    for (int end = 0; end < 2; end++) {
        close(connection->ends[end].socket);
        close(connection->taps[end]);
    }
}

static void deliver(struct connection *connection, int end, const void *bytes, size_t size)
{
    assert_int_equal(write(connection->taps[end], bytes, size), size);
    mesh_handshake_advance(&connection->ends[end]);
}

/* Carries one byte at a time, until neither end has more to say or `limit` bytes have passed. */
static void relay(struct connection *connection, size_t damaged_byte, size_t limit)
{
    while (connection->size < limit) {
        unsigned char *byte = &connection->transcript[connection->size];
        int from = read(connection->taps[CALLER], byte, 1) == 1 ? CALLER : LISTENER;
        if (from == LISTENER && read(connection->taps[LISTENER], byte, 1) != 1)
            return;
        *byte ^= connection->size++ == damaged_byte;
        deliver(connection, !from, byte, 1);
    }
}

static void members_prove_themselves_without_sending_the_secret(void **state)
{
    (void)state;
    struct connection connection = open_connection(&secret);
    relay(&connection, NO_BYTE, TRANSCRIPT_SIZE);
    assert_int_equal(connection.ends[CALLER].state, MESH_HANDSHAKE_PROVED);
    assert_int_equal(connection.ends[LISTENER].state, MESH_HANDSHAKE_PROVED);
    assert_int_equal(connection.ends[LISTENER].peer, CALLER_NODE);
    assert_null(memmem(connection.transcript, connection.size, secret.bytes, 8));
    close_connection(&connection);
}

/* That covers both node numbers and both nonces. */
static void every_byte_is_bound(void **state)
{
    (void)state;
    for (size_t byte = 0; byte < TRANSCRIPT_SIZE; byte++) {
        struct connection connection = open_connection(&secret);
        relay(&connection, byte, TRANSCRIPT_SIZE);
        int judge = byte < TRANSCRIPT_SIZE - MESH_PROOF_SIZE ? LISTENER : CALLER;
        assert_int_equal(connection.ends[judge].state, MESH_HANDSHAKE_REFUSED);
        assert_int_not_equal(connection.ends[CALLER].state, MESH_HANDSHAKE_PROVED);
        close_connection(&connection);
    }
}

static void a_wrong_secret_is_refused_and_gets_no_proof(void **state)
{
    (void)state;
    struct connection connection = open_connection(&other_secret);
    relay(&connection, NO_BYTE, TRANSCRIPT_SIZE);
    assert_int_equal(connection.ends[LISTENER].state, MESH_HANDSHAKE_REFUSED);
    assert_int_equal(connection.size, TRANSCRIPT_SIZE - MESH_PROOF_SIZE);
    close_connection(&connection);
}

static void an_earlier_handshake_proves_nothing(void **state)
{
    (void)state;
    struct connection earlier = open_connection(&secret);
    relay(&earlier, NO_BYTE, TRANSCRIPT_SIZE);
    const unsigned char *nonce = earlier.transcript + sizeof(struct mesh_hello);
    const unsigned char *proofs = nonce + MESH_NONCE_SIZE;

    struct connection connection = open_connection(&secret);
    deliver(&connection, LISTENER, earlier.transcript, sizeof(struct mesh_hello));
    deliver(&connection, LISTENER, proofs, MESH_PROOF_SIZE);
    assert_int_equal(connection.ends[LISTENER].state, MESH_HANDSHAKE_REFUSED);
    deliver(&connection, CALLER, nonce, MESH_NONCE_SIZE);
    deliver(&connection, CALLER, proofs + MESH_PROOF_SIZE, MESH_PROOF_SIZE);
    assert_int_equal(connection.ends[CALLER].state, MESH_HANDSHAKE_REFUSED);
    close_connection(&connection);
    close_connection(&earlier);
}

static void a_caller_refuses_its_own_proof(void **state)
{
    (void)state;
    struct connection connection = open_connection(&secret);
    relay(&connection, NO_BYTE, TRANSCRIPT_SIZE - MESH_PROOF_SIZE);
    deliver(&connection, CALLER, connection.transcript + connection.size - MESH_PROOF_SIZE, MESH_PROOF_SIZE);
    assert_int_equal(connection.ends[CALLER].state, MESH_HANDSHAKE_REFUSED);
    close_connection(&connection);
}

static void what_follows_the_handshake_stays_unread(void **state)
{
    (void)state;
    struct connection connection = open_connection(&secret);
    relay(&connection, NO_BYTE, TRANSCRIPT_SIZE - MESH_PROOF_SIZE);
    char bytes[MESH_PROOF_SIZE + 1] = {[MESH_PROOF_SIZE] = 'x'};
    assert_int_equal(read(connection.taps[LISTENER], bytes, MESH_PROOF_SIZE), MESH_PROOF_SIZE);
    deliver(&connection, CALLER, bytes, sizeof bytes);
    assert_int_equal(mesh_handshake_advance(&connection.ends[CALLER]), MESH_HANDSHAKE_PROVED);
    assert_int_equal(read(connection.ends[CALLER].socket, bytes, sizeof bytes), 1);
    assert_int_equal(bytes[0], 'x');
    close_connection(&connection);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_prove_themselves_without_sending_the_secret),
        cmocka_unit_test(every_byte_is_bound),
        cmocka_unit_test(a_wrong_secret_is_refused_and_gets_no_proof),
        cmocka_unit_test(an_earlier_handshake_proves_nothing),
        cmocka_unit_test(a_caller_refuses_its_own_proof),
        cmocka_unit_test(what_follows_the_handshake_stays_unread),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
