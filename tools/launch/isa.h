/* The instructions of a node's CPUs. The program and its libraries choose their code once, on the origin, so
 * every node must have all that the origin has. */
#ifndef OPENPOP_LAUNCH_ISA_H
#define OPENPOP_LAUNCH_ISA_H

#include <stdint.h>

/* On the wire as it is. */
struct isa {
    uint64_t instructions;
    uint64_t registers; /* the kinds that the kernel saves for a thread */
};

struct isa isa_here(void);

/* Returns NULL, or a phrase that names what keeps this node from running the origin's threads. */
const char *isa_difference(struct isa own, struct isa origin);

#endif
