/* What `openpop run` hands to each node's process. The secret is not in it: the peers have proved
 * themselves before the program starts. */
#ifndef OPENPOP_NET_JOB_H
#define OPENPOP_NET_JOB_H

#include <linux/limits.h>
#include <sys/personality.h>

#include "base/span.h"

/* Holds the number of an inherited descriptor, with one struct net_job at offset 0. */
#define NET_JOB_VARIABLE "OPENPOP_JOB"
/* Where that file has the node's last words (base/bare.h). A multiple of any page size. */
#define NET_JOB_WORDS_OFFSET (256 << 10)
/* Where the origin's has its struct net_job_process. */
#define NET_JOB_PROCESS_OFFSET (320 << 10)
/* The first two of LD_PRELOAD, and the last of GLIBC_TUNABLES. */
#define NET_JOB_CLUSTER_LIBRARY "libopenpop-cluster.so"
#define NET_JOB_MALLOC_LIBRARY "libopenpop-malloc.so"
#define NET_JOB_TUNABLE "glibc.pthread.rseq=0"
/* Nodes need equal addresses. Laid out from the bottom up, they also leave the main stack room to grow. */
#define NET_JOB_PERSONALITY (ADDR_NO_RANDOMIZE | ADDR_COMPAT_LAYOUT)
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

enum net_job_stage {
    NET_JOB_LAUNCHING, /* the process is the `openpop` command */
    NET_JOB_LOADING,   /* that has executed the program */
    NET_JOB_JOINED,
    NET_JOB_LEAVING /* the program executes a file that `openpop rejoin` could not be given */
};

/* What the origin's process, which may become one program after another, shares with its supervisor. */
struct net_job_process {
    _Atomic uint32_t stage;
    uint32_t has_chosen_cpus;          /* the program has, as taskset does */
    uint32_t has_children;             /* some program has started one */
    uint32_t has_openmp;               /* some program was linked with it */
    uint64_t cpus[SPAN_MAX_CPUS / 64]; /* before the launcher divided them */
    char program[PATH_MAX];            /* for messages */
    char command[PATH_MAX];            /* the path of `openpop` */
    char supervisor[32];               /* the name of its socket */
    char library_path[32 << 10];       /* "LD_LIBRARY_PATH=..." as the command needs it; or empty */
};

/* `openpop rejoin` gets the next program's LD_ variables with this for their first letter. */
#define NET_JOB_HIDDEN_LETTER '\1'

/* Names the supervisor's abstract socket, to a program that may be a wrapper and to its children. */
#define NET_JOB_SUPERVISOR_VARIABLE "OPENPOP_SUPERVISOR"

/* The first message on that socket. */
struct net_job_call {
    enum {
        NET_JOB_FIRST_REGION, /* the caller waits for the hang-up */
        NET_JOB_OFFER_CHILD,  /* the answer is the struct net_job_process if it may become `openpop rejoin` */
        NET_JOB_REJOIN,
        NET_JOB_NESTED_RUN /* a wrapper has started `openpop run` itself */
    } reason;
    char program[PATH_MAX];
};

#endif
