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
#ifndef OPENPOP_NET_HANDSHAKE_H
#define OPENPOP_NET_HANDSHAKE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NET_SECRET_SIZE 32
#define NET_NONCE_SIZE 32
#define NET_PROOF_SIZE 32

struct net_secret {
    unsigned char bytes[NET_SECRET_SIZE];
};

/* Numbers are big-endian. */
struct net_hello {
    char magic[8];
    uint32_t version;
    uint32_t caller;
    uint32_t listener;
    unsigned char nonce[NET_NONCE_SIZE];
};

enum net_handshake_state {
    NET_HANDSHAKE_AWAITS_HELLO,
    NET_HANDSHAKE_AWAITS_NONCE,
    NET_HANDSHAKE_AWAITS_PROOF,
    NET_HANDSHAKE_PROVED,
    NET_HANDSHAKE_BROKEN,  /* the connection ended */
    NET_HANDSHAKE_REFUSED, /* the other side is no member of the job */
};

struct net_handshake {
    enum net_handshake_state state;
    int socket;
    bool calling;
    unsigned node;
    unsigned peer;         /* a listener may trust it only once the state is NET_HANDSHAKE_PROVED */
    unsigned peer_version; /* likewise; a caller does not learn it */
    const struct net_secret *secret;
    struct net_hello hello;
    unsigned char listener_nonce[NET_NONCE_SIZE];
    unsigned char peer_proof[NET_PROOF_SIZE];
    size_t received; /* of the awaited message */
};

/* Both begin on a connected socket, which stays the caller's to close. `secret` must outlive the handshake.
 */
struct net_handshake net_handshake_call(int socket, const struct net_secret *secret, unsigned node,
                                        unsigned peer);
struct net_handshake net_handshake_answer(int socket, const struct net_secret *secret, unsigned node);

/* Takes what has arrived and replies; never waits. Call it whenever the socket is readable. */
enum net_handshake_state net_handshake_advance(struct net_handshake *handshake);

#endif
