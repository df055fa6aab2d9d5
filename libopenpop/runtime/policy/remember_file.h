/* The file of remembered decisions. Any thread. */
#ifndef OPENPOP_POLICY_REMEMBER_FILE_H
#define OPENPOP_POLICY_REMEMBER_FILE_H

#include "runtime/policy/cache.h"
#include "runtime/policy/identity.h"
#include "runtime/policy/scopes.h"
#include "runtime/policy/stored.h"

#define POLICY_REMEMBER_MAX_LOOPS 4096

struct policy_remembered {
    struct job_nodes nodes; /* that the team should start on */
    double speedup;
};

struct policy_remembered_region {
    char module[POLICY_IDENTITY_SIZE];
    uint64_t offset;
    struct policy_remembered placement;
};

struct policy_remembered_loop {
    struct policy_remembered_loop *next;
    char module[POLICY_IDENTITY_SIZE];
    uint64_t offset;
    struct policy_outcome outcome;
    unsigned *threads; /* one a domain */
    double speeds[];   /* those of `outcome` */
};

struct policy_decisions {
    const struct topo_domains *domains;
    char program[POLICY_IDENTITY_SIZE];
    struct policy_remembered placement; /* no nodes if there is none */
    bool unshared;                      /* balancing should not make threads share a CPU */
    unsigned region_count;              /* of those that start elsewhere */
    struct policy_remembered_region regions[POLICY_SCOPES - 1];
    struct policy_remembered_loop *loops;
};

/* Zeroed. Release it with heap_free. */
struct policy_remembered_loop *policy_remembered_loop_new(unsigned domain_count);

/* Fills in the placements and the loops, if the file is for the `domains` and the `program` of `decisions`.
 * Warns if it exists and is not. */
enum policy_stored_result policy_decisions_read(const char *path, struct policy_decisions *decisions);

/* Keeps the first POLICY_REMEMBER_MAX_LOOPS loops. Warns of a failure. */
void policy_decisions_write(const char *path, const struct policy_decisions *decisions);

#endif
