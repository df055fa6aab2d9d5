/* Which node and CPUs a thread runs on. Any thread. */
#ifndef OPENPOP_JOB_MIGRATION_H
#define OPENPOP_JOB_MIGRATION_H

#include <stdint.h>

#define JOB_NO_NUMBER (UINT32_MAX - 1)

/* The thread numbers, from `first` up to `end`, that must migrate to one node. */
struct job_forced_migration {
    uint32_t first, end;
};

struct job_migration {
    /* Where the calling thread runs now. */
    unsigned (*node)(void);
    /* Returns on `node`. */
    void (*move)(unsigned node);
    /* Binds the calling thread, on the node where it is, to those of that machine's CPUs, or with NULL to
     * none. Unless `place_node` is -1 they are a place of that node, and become the mask that the program
     * sees. */
    void (*bind)(const uint64_t *cpus, int place_node);
    /* Changes CPUs of a node from its machine's numbers to those that the program sees. If the job has none
     * of them, the result is all of its CPUs. */
    void (*number_cpus)(uint64_t *cpus, unsigned node);

    /* Records the calling thread's number in the team that spans nodes, for `force`; JOB_NO_NUMBER keeps the
     * old one. From now on the spin detector samples the thread. */
    void (*register_thread)(unsigned number);
    /* Forced migration, for a team that reaches no barrier. One entry a node, or NULL to cancel. Until then a
     * thread that is elsewhere migrates to its node within a few milliseconds of computing. */
    void (*force)(const struct job_forced_migration *ranges);
};

#endif
