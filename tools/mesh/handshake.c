#include "tools/mesh/handshake.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <sys/socket.h>

#include "common/job/launch.h"

#define MAGIC "openpop"

_Static_assert(MESH_SECRET_SIZE == crypto_auth_KEYBYTES, "the secret is the MAC's key");
_Static_assert(MESH_PROOF_SIZE == crypto_auth_BYTES, "a proof is one MAC");

/* What a proof covers. The role keeps one side's proof from being sent back as the other's. */
struct statement {
    uint32_t by_caller;
    struct mesh_hello hello;
    unsigned char listener_nonce[MESH_NONCE_SIZE];
};

static struct statement statement_of(const struct mesh_handshake *handshake, bool by_caller)
{
    struct statement statement = {.by_caller = htonl(by_caller), .hello = handshake->hello};
    memcpy(statement.listener_nonce, handshake->listener_nonce, MESH_NONCE_SIZE);
    return statement;
}

/* A whole handshake fits in any socket's buffer, so a short send means that the connection is gone. */
static void send_then(struct mesh_handshake *handshake, const void *message, size_t size,
                      enum mesh_handshake_state next)
{
    ssize_t sent = send(handshake->socket, message, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    handshake->state = sent == (ssize_t)size ? next : MESH_HANDSHAKE_BROKEN;
}

/* Returns whether the message is now whole. */
static bool receive(struct mesh_handshake *handshake, void *message, size_t size)
{
    size_t had = handshake->received;
    ssize_t count = recv(handshake->socket, (char *)message + had, size - had, MSG_DONTWAIT);
    if (count <= 0) {
        if (count == 0 || (errno != EAGAIN && errno != EINTR))
            handshake->state = MESH_HANDSHAKE_BROKEN;
        return false;
    }
    handshake->received = (had + (size_t)count) % size;
    return handshake->received == 0;
}

static void send_proof(struct mesh_handshake *handshake, enum mesh_handshake_state next)
{
    struct statement statement = statement_of(handshake, handshake->calling);
    unsigned char proof[MESH_PROOF_SIZE];
    crypto_auth(proof, (const unsigned char *)&statement, sizeof statement, handshake->secret->bytes);
    send_then(handshake, proof, sizeof proof, next);
}

static void take_hello(struct mesh_handshake *handshake)
{
    const struct mesh_hello *hello = &handshake->hello;
    if (memcmp(hello->magic, MAGIC, sizeof hello->magic) != 0 || ntohl(hello->listener) != handshake->node) {
        handshake->state = MESH_HANDSHAKE_REFUSED;
        return;
    }
    handshake->peer = ntohl(hello->caller);
    handshake->peer_version = ntohl(hello->version);
    randombytes_buf(handshake->listener_nonce, MESH_NONCE_SIZE);
    send_then(handshake, handshake->listener_nonce, MESH_NONCE_SIZE, MESH_HANDSHAKE_AWAITS_PROOF);
}

static void take_proof(struct mesh_handshake *handshake)
{
    struct statement statement = statement_of(handshake, !handshake->calling);
    if (crypto_auth_verify(handshake->peer_proof, (const unsigned char *)&statement, sizeof statement,
                           handshake->secret->bytes) != 0)
        handshake->state = MESH_HANDSHAKE_REFUSED;
    else if (handshake->calling)
        handshake->state = MESH_HANDSHAKE_PROVED;
    else
        send_proof(handshake, MESH_HANDSHAKE_PROVED);
}

struct mesh_handshake mesh_handshake_call(int socket, const struct mesh_secret *secret, unsigned node,
                                          unsigned peer)
{
    struct mesh_handshake handshake = {
        .socket = socket,
        .calling = true,
        .node = node,
        .peer = peer,
        .secret = secret,
        .hello = {MAGIC, htonl(JOB_LAUNCH_VERSION), htonl(node), htonl(peer), {0}},
    };
    randombytes_buf(handshake.hello.nonce, MESH_NONCE_SIZE);
    send_then(&handshake, &handshake.hello, sizeof handshake.hello, MESH_HANDSHAKE_AWAITS_NONCE);
    return handshake;
}

struct mesh_handshake mesh_handshake_answer(int socket, const struct mesh_secret *secret, unsigned node)
{
    return (struct mesh_handshake){
        .state = MESH_HANDSHAKE_AWAITS_HELLO, .socket = socket, .node = node, .secret = secret};
}

enum mesh_handshake_state mesh_handshake_advance(struct mesh_handshake *handshake)
{
    switch (handshake->state) {
    case MESH_HANDSHAKE_AWAITS_HELLO:
        if (receive(handshake, &handshake->hello, sizeof handshake->hello))
            take_hello(handshake);
        break;
    case MESH_HANDSHAKE_AWAITS_NONCE:
        if (receive(handshake, handshake->listener_nonce, MESH_NONCE_SIZE))
            send_proof(handshake, MESH_HANDSHAKE_AWAITS_PROOF);
        break;
    case MESH_HANDSHAKE_AWAITS_PROOF:
        if (receive(handshake, handshake->peer_proof, MESH_PROOF_SIZE))
            take_proof(handshake);
        break;
    default:
        break;
    }
    return handshake->state;
}
