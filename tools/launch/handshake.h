/* Two nodes prove to each other that they hold the job's secret, without sending it:
 *
 *   caller -> listener   magic, version, both node numbers, the caller's nonce
 *   listener -> caller   the listener's nonce
 *   caller -> listener   MAC(secret, "caller", all of the above)
 *   listener -> caller   MAC(secret, "listener", all of the above)
 *
 * The caller goes first, so a stranger who connects is told nothing that depends on the secret. Not a byte
 * past the handshake is read. It is the same in every version, so that a node of another can be told from a
 * stranger. One thread for each handshake; call sodium_init first. */
#ifndef OPENPOP_LAUNCH_HANDSHAKE_H
#define OPENPOP_LAUNCH_HANDSHAKE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LAUNCH_SECRET_SIZE 32
#define LAUNCH_NONCE_SIZE 32
#define LAUNCH_PROOF_SIZE 32

struct launch_secret {
    unsigned char bytes[LAUNCH_SECRET_SIZE];
};

/* Numbers are big-endian. */
struct launch_hello {
    char magic[8];
    uint32_t version;
    uint32_t caller;
    uint32_t listener;
    unsigned char nonce[LAUNCH_NONCE_SIZE];
};

enum launch_handshake_state {
    LAUNCH_HANDSHAKE_AWAITS_HELLO,
    LAUNCH_HANDSHAKE_AWAITS_NONCE,
    LAUNCH_HANDSHAKE_AWAITS_PROOF,
    LAUNCH_HANDSHAKE_PROVED,
    LAUNCH_HANDSHAKE_BROKEN,  /* the connection ended */
    LAUNCH_HANDSHAKE_REFUSED, /* the other side is no member of the job */
};

struct launch_handshake {
    enum launch_handshake_state state;
    int socket;
    bool calling;
    unsigned node;
    unsigned peer;         /* a listener may trust it only once the state is LAUNCH_HANDSHAKE_PROVED */
    unsigned peer_version; /* likewise; a caller does not learn it */
    const struct launch_secret *secret;
    struct launch_hello hello;
    unsigned char listener_nonce[LAUNCH_NONCE_SIZE];
    unsigned char peer_proof[LAUNCH_PROOF_SIZE];
    size_t received; /* of the awaited message */
};

/* Both begin on a connected socket, which stays the caller's to close. `secret` must outlive the handshake.
 */
struct launch_handshake launch_handshake_call(int socket, const struct launch_secret *secret, unsigned node,
                                              unsigned peer);
struct launch_handshake launch_handshake_answer(int socket, const struct launch_secret *secret,
                                                unsigned node);

/* Takes what has arrived and replies; never waits. Call it whenever the socket is readable. */
enum launch_handshake_state launch_handshake_advance(struct launch_handshake *handshake);

#endif
