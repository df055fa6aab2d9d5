/* Two nodes prove to each other that they hold the job's secret, without sending it:
 *
 *   caller -> listener   magic, version, both node numbers, the caller's nonce
 *   listener -> caller   the listener's nonce
 *   caller -> listener   MAC(secret, "caller", all of the above)
 *   listener -> caller   MAC(secret, "listener", all of the above)
 *
 * The caller goes first, so an outsider who connects is told nothing that depends on the secret. Not a byte
 * past the handshake is read. It is the same in every version, so that a node of another can be told from an
 * outsider. One thread for each handshake; call sodium_init first. */
#ifndef OPENPOP_MESH_HANDSHAKE_H
#define OPENPOP_MESH_HANDSHAKE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MESH_SECRET_SIZE 32
#define MESH_NONCE_SIZE 32
#define MESH_PROOF_SIZE 32

struct mesh_secret {
    unsigned char bytes[MESH_SECRET_SIZE];
};

/* Numbers are big-endian. */
struct mesh_hello {
    char magic[8];
    uint32_t version;
    uint32_t caller;
    uint32_t listener;
    unsigned char nonce[MESH_NONCE_SIZE];
};

enum mesh_handshake_state {
    MESH_HANDSHAKE_AWAITS_HELLO,
    MESH_HANDSHAKE_AWAITS_NONCE,
    MESH_HANDSHAKE_AWAITS_PROOF,
    MESH_HANDSHAKE_PROVED,
    MESH_HANDSHAKE_BROKEN,  /* the connection ended */
    MESH_HANDSHAKE_REFUSED, /* the other side is no node of the job */
};

struct mesh_handshake {
    enum mesh_handshake_state state;
    int socket;
    bool calling;
    unsigned node;
    unsigned peer;         /* a listener may trust it only once the state is MESH_HANDSHAKE_PROVED */
    unsigned peer_version; /* likewise; a caller does not learn it */
    const struct mesh_secret *secret;
    struct mesh_hello hello;
    unsigned char listener_nonce[MESH_NONCE_SIZE];
    unsigned char peer_proof[MESH_PROOF_SIZE];
    size_t received; /* of the awaited message */
};

/* Both begin on a connected socket, which stays the caller's to close. `secret` must outlive the handshake.
 */
struct mesh_handshake mesh_handshake_call(int socket, const struct mesh_secret *secret, unsigned node,
                                          unsigned peer);
struct mesh_handshake mesh_handshake_answer(int socket, const struct mesh_secret *secret, unsigned node);

/* Takes what has arrived and replies; never waits. Call it whenever the socket is readable. */
enum mesh_handshake_state mesh_handshake_advance(struct mesh_handshake *handshake);

#endif
