/* The instruction set of a node's CPUs. The program and its libraries choose their code once, on the origin,
 * so every node must have all that the origin has. One thread at a time. */
#ifndef OPENPOP_ARCH_FEATURES_H
#define OPENPOP_ARCH_FEATURES_H

#include <stdint.h>

/* On the wire as it is. */
struct arch_features {
    uint64_t instructions;
    uint64_t registers; /* the kinds that the kernel saves for a thread */
};

struct arch_features arch_features_here(void);

/* Returns NULL, or a phrase that names what keeps this node from running the origin's threads. The phrase is
 * valid until the next call. */
const char *arch_features_difference(struct arch_features own, struct arch_features origin);

#endif
