/* What `openpop run` hands to each node's process. The secret is not in it: the peers have proved
 * themselves before the program starts. */
#ifndef OPENPOP_NET_JOB_H
#define OPENPOP_NET_JOB_H

#include "base/span.h"

/* Holds the number of an inherited descriptor, with one struct net_job at offset 0. */
#define NET_JOB_VARIABLE "OPENPOP_JOB"
/* Where that file has the node's last words (base/bare.h). A multiple of any page size. */
#define NET_JOB_WORDS_OFFSET (256 << 10)
/* The first two of LD_PRELOAD, and the last of GLIBC_TUNABLES. */
#define NET_JOB_CLUSTER_LIBRARY "libopenpop-cluster.so"
#define NET_JOB_MALLOC_LIBRARY "libopenpop-malloc.so"
#define NET_JOB_TUNABLE "glibc.pthread.rseq=0"
#define NET_JOB_VERSION 1

/* The origin's exit status when the job fails through no fault of the program's. */
#define NET_JOB_FAILURE 125

enum net_transport {
    NET_TRANSPORT_TCP,
    NET_TRANSPORT_RDMA,
    NET_TRANSPORT_EITHER, /* until the nodes have agreed */
};

struct net_job {
    uint32_t version;
    uint32_t node;
    uint32_t node_count;
    uint32_t crowded;                /* some nodes share a CPU */
    uint32_t hold_us;                /* how long a page stays with the thread that fetched it */
    uint32_t read_ahead;             /* most pages in one transfer */
    uint32_t prefetch;               /* what a phase faulted on before */
    uint32_t use_mprotect;           /* even where userfaultfd works */
    uint32_t shuffle;                /* if not 0, one fault in so many moves its thread to a random node */
    int32_t sockets[SPAN_MAX_NODES]; /* inherited TCP connections, by peer; -1 for this node */
    uint32_t transport;              /* an enum net_transport */
    int32_t relay, rings;            /* inherited for RDMA, in place of the connections: see net/relay.h */
    uint32_t domain_count;
    uint32_t unused;
    struct span_domain domains[SPAN_MAX_DOMAINS];
};

_Static_assert(sizeof(struct net_job) <= NET_JOB_WORDS_OFFSET, "the job ends before the last words");

#endif
