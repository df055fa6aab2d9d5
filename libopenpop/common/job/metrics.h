/* What each node of a job has counted. Any thread. */
#ifndef OPENPOP_JOB_METRICS_H
#define OPENPOP_JOB_METRICS_H

#include <stdint.h>

struct job_counters {
    uint64_t faults; /* that had to wait for another node */
    uint64_t fault_ns;
    uint64_t pages_in;
    uint64_t pages_out;
    uint64_t prefetched; /* pages that it asked for, or invalidated, before a thread faulted on them */
    uint64_t messages;   /* sent, of every kind */
    uint64_t posts;      /* the messages that `post` sent */
    uint64_t writes;     /* to a connection, each of one or more messages */
    uint64_t bytes;
    uint64_t arrivals;     /* of threads */
    uint64_t system_calls; /* that went to the origin */
    uint64_t homecomings;  /* of threads that touched memory which only the origin has */
    uint64_t cpu_ns;
    uint64_t rdma_written;     /* bytes */
    uint64_t rdma_unstaged;    /* of those, straight from the program's pages */
    uint64_t rdma_reassembled; /* bytes received in messages too long for the ring, and so copied out of it */
};

/* How a node has spent its time since the job began. */
struct job_activity {
    uint64_t work_ns;    /* its CPUs ran the program's own code: no fault, system call or wait */
    uint64_t busy_ns;    /* at least one of them did */
    uint64_t cpu_ns;     /* they ran anything of the job's */
    uint64_t faults;     /* that had to wait for another node */
    uint64_t messages;   /* sent */
    uint64_t trips_home; /* threads went to the origin for a system call, or for its memory */
    uint64_t fault_ns;   /* threads waited for pages */
    uint64_t pages;      /* that came */
    uint64_t new_pages;  /* that came, even without data, for the first time since threads last moved */
};

struct job_metrics {
    /* The calling thread's faults so far that had to wait for another node, and the time they took. */
    void (*thread_faults)(uint64_t *count, uint64_t *ns);
    void (*counters)(unsigned node, struct job_counters *counters);
    void (*activity)(unsigned node, struct job_activity *activity);
};

#endif
