/* What `openpop run` hands to each node's process. The secret is not in it: the peers are
 * authenticated before the program starts. */
#ifndef OPENPOP_JOB_LAUNCH_H
#define OPENPOP_JOB_LAUNCH_H

#include <linux/limits.h>
#include <sys/personality.h>

#include "common/job/job.h"

/* Holds the number of an inherited descriptor, with one struct job_launch at offset 0. */
#define JOB_LAUNCH_VARIABLE "OPENPOP_JOB"
/* Where that file has the node's failure message (freestanding.h). A multiple of any page size. */
#define JOB_LAUNCH_MESSAGE_OFFSET (256 << 10)
/* Where the origin's file has its struct job_launch_process. */
#define JOB_LAUNCH_PROCESS_OFFSET (320 << 10)
/* The first two entries of LD_PRELOAD, and the last of GLIBC_TUNABLES. */
#define JOB_LAUNCH_NODE_LIBRARY "libopenpop-cluster.so"
#define JOB_LAUNCH_MALLOC_LIBRARY "libopenpop-malloc.so"
#define JOB_LAUNCH_TUNABLE "glibc.pthread.rseq=0"
/* It lies beside those libraries. */
#define JOB_LAUNCH_FABRIC_PROGRAM "openpop-fabric"
/* Nodes need equal addresses. Laid out from the bottom up, they also leave the main stack room to grow. */
#define JOB_LAUNCH_PERSONALITY (ADDR_NO_RANDOMIZE | ADDR_COMPAT_LAYOUT)
#define JOB_LAUNCH_VERSION 1

/* The origin's exit status when the job fails through no fault of the program's. */
#define JOB_LAUNCH_FAILURE 125

enum job_transport {
    JOB_TRANSPORT_TCP,
    JOB_TRANSPORT_RDMA,
    JOB_TRANSPORT_EITHER, /* until the nodes have agreed */
};

struct job_launch {
    uint32_t version;
    uint32_t node;
    uint32_t node_count;
    uint32_t crowded;      /* some nodes share a CPU */
    uint32_t hold_us;      /* how long a page stays with the thread that fetched it */
    uint32_t read_ahead;   /* most pages in one transfer */
    uint32_t prefetch;     /* whether threads follow plans */
    uint32_t use_mprotect; /* even where userfaultfd works */
    uint32_t shard_count;  /* of the page protocol; two nodes have a connection for each */
    /* Inherited TCP connections, at shard * node_count + peer; -1 for this node. */
    int32_t sockets[JOB_MAX_NODES];
    uint32_t transport; /* an enum job_transport */
    /* Unless that is TCP: see job/fabric.h. */
    struct job_launch_fabric {
        uint32_t timeout_ms;
        char interface[64]; /* or empty */
        char loader[PATH_MAX], program[PATH_MAX];
    } fabric;
    uint64_t memory_limit; /* of this node's control group, or 0 */
    char model_path[32];   /* empty, except under `openpop predict`: see model/model.h */
    uint64_t model_offset;
    uint32_t domain_count;
    struct job_domain domains[JOB_MAX_DOMAINS];
};

_Static_assert(sizeof(struct job_launch) <= JOB_LAUNCH_MESSAGE_OFFSET,
               "the job ends before the failure message");

static inline bool job_launch_has_valid_shards(const struct job_launch *job)
{
    return job->shard_count >= 1 && job->shard_count <= JOB_MAX_SHARDS &&
           job->node_count <= JOB_MAX_NODES / job->shard_count;
}

enum job_launch_stage {
    JOB_LAUNCH_LAUNCHING, /* the process is the `openpop` command */
    JOB_LAUNCH_LOADING,   /* it has executed the program */
    JOB_LAUNCH_JOINED,
    JOB_LAUNCH_LEAVING /* the program executes a file that `openpop rejoin` could not be given */
};

/* What the origin's process, which may become one program after another, shares with its supervisor. */
struct job_launch_process {
    _Atomic uint32_t stage;
    uint32_t has_chosen_cpus;         /* a program has set its affinity, as taskset does */
    uint32_t has_children;            /* some program has started one */
    uint32_t has_openmp;              /* some program was linked with it */
    uint64_t cpus[JOB_MAX_CPUS / 64]; /* before the launcher divided them */
    char program[PATH_MAX];           /* for messages */
    char command[PATH_MAX];           /* the path of `openpop` */
    char supervisor[32];              /* the name of its socket */
    char library_path[32 << 10];      /* "LD_LIBRARY_PATH=..." as the command needs it; or empty */
};

/* Replaces the first letter of the next program's LD_ variables, so that they do not affect `openpop rejoin`.
 */
#define JOB_LAUNCH_HIDDEN_LETTER '\1'

/* Names the supervisor's abstract socket, to a program that may be a wrapper and to its children. */
#define JOB_LAUNCH_SUPERVISOR_VARIABLE "OPENPOP_SUPERVISOR"

/* The first message on that socket. */
struct job_launch_call {
    enum {
        JOB_LAUNCH_FIRST_REGION, /* the caller waits for the hang-up */
        JOB_LAUNCH_OFFER_CHILD,  /* the answer is the struct job_launch_process if it may become `openpop
                                    rejoin` */
        JOB_LAUNCH_REJOIN,
        JOB_LAUNCH_NESTED_RUN /* a wrapper has started `openpop run` itself */
    } reason;
    char program[PATH_MAX];
};

#endif
