/* The file of remembered decisions. Any thread. */
#ifndef OPENPOP_TEAM_REMEMBER_FILE_H
#define OPENPOP_TEAM_REMEMBER_FILE_H

#include "runtime/policy/stored.h"
#include "runtime/team/remember.h"

#define TEAM_REMEMBER_MAX_LOOPS 4096
#define TEAM_IDENTITY_SIZE 96

struct team_remembered {
    uint64_t nodes; /* a bit for each node that the team should start on */
    double speedup;
};

struct team_remembered_region {
    char module[TEAM_IDENTITY_SIZE];
    uint64_t offset;
    struct team_remembered placement;
};

struct team_remembered_loop {
    struct team_remembered_loop *next;
    char module[TEAM_IDENTITY_SIZE];
    uint64_t offset;
    struct policy_outcome outcome;
    unsigned *threads; /* one a domain */
    double speeds[];   /* those of `outcome` */
};

struct team_decisions {
    const struct topo_domains *domains;
    char program[TEAM_IDENTITY_SIZE];
    struct team_remembered placement; /* no nodes if there is none */
    bool unshared;                    /* balancing should not make threads share a CPU */
    unsigned region_count;            /* of those that start elsewhere */
    struct team_remembered_region regions[POLICY_SCOPES - 1];
    struct team_remembered_loop *loops;
};

/* Names the contents of the module that holds `address`, or with NULL those of the program: by its build id,
 * or else by its size and time. False if it has neither. */
bool team_identify(const void *address, char identity[TEAM_IDENTITY_SIZE], uint64_t *offset);
/* The reverse. NULL if no such module is loaded. */
const void *team_locate(const char *identity, uint64_t offset);

/* Zeroed. Release it with free(). */
struct team_remembered_loop *team_remembered_loop_new(unsigned domain_count);

/* Fills in the placements and the loops, if the file is for the `domains` and the `program` of `decisions`.
 * Warns if it exists and is not. */
enum policy_stored_result team_decisions_read(const char *path, struct team_decisions *decisions);

/* Keeps the first TEAM_REMEMBER_MAX_LOOPS loops. Warns of a failure. */
void team_decisions_write(const char *path, const struct team_decisions *decisions);

#endif
