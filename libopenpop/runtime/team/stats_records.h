/* What the statistics' files share. Records are only ever added, so readers need no lock to walk them. */
#ifndef OPENPOP_TEAM_STATS_RECORDS_H
#define OPENPOP_TEAM_STATS_RECORDS_H

#include <pthread.h>
#include <stdio.h>

#include "common/job/job.h"
#include "runtime/sync/wakeup.h"
#include "runtime/team/stats.h"

/* The first member of each record. */
struct team_stats_code {
    struct team_stats_code *next;
    const void *address;
    /* Found when the record is made, as the module may be gone by the exit. */
    char *module; /* NULL if the address is in none */
    uintptr_t offset;
};

struct team_stats_region {
    struct team_stats_code code;
    _Atomic(struct team_stats_code *) loops;
    /* Written at every call. Loops on other nodes read the members above, so these lie elsewhere. */
    struct team_stats_calls {
        _Atomic uint64_t count;
        _Atomic uint64_t ns;
        _Atomic uint64_t first_ns; /* when the first call began */
        _Atomic uint64_t team_size;
        _Atomic uint64_t nodes; /* a bit for each that has had threads */
        _Atomic bool spans;     /* a team of several that may use any node has run it */
    } * calls;
};

struct team_stats_work {
    _Atomic uint64_t iterations;
    _Atomic uint64_t executions;
};

struct team_stats_verdict {
    pthread_mutex_t lock; /* of all the rest */
    bool known;
    bool given_speeds;
    bool spans_nodes;
    bool spread;
    uint64_t probes;
    struct policy_cache cache; /* a copy, whose pointers are not to be followed */
    unsigned domain_count;
    double *speeds; /* the fastest has 1; 0 for a domain without threads */
};

struct team_stats_loop {
    struct team_stats_code code;
    struct team_stats_verdict *verdict;
    struct team_stats_work *work[]; /* one a node */
};

static inline unsigned team_stats_node_count(void)
{
    return job_current ? job_current->node_count : 1;
}

/* Every region so far, in the order of their first calls. Release the array with free(). */
struct team_stats_region **team_stats_regions(size_t *count);

/* That of the running region, with the team's seats noted in it. */
const struct team_stats_region *team_stats_region_of(const struct team_thread *primary);

/* The most threads that one team has had on `node`. */
uint64_t team_stats_node_threads(unsigned node);

/* Fills in the module and offset of code->address. */
void team_stats_locate(struct team_stats_code *code);

/* Reads the name of the function around `code` from its module's file. NULL if there is none; else release it
 * with free(). */
char *team_stats_symbol(const struct team_stats_code *code);

#define TEAM_STATS_REASON_SIZE 640

struct team_stats_words {
    const char *decision;
    char reason[TEAM_STATS_REASON_SIZE];
};

void team_stats_explain_balance(const struct policy_balancer *balance, struct team_stats_words *words);
void team_stats_explain_shrinking(struct team_stats_words *words);
void team_stats_explain_waiting(const struct sync_wakeup *wakeup, struct team_stats_words *words);
/* Call with the verdict locked. */
void team_stats_explain_loop(const struct team_stats_verdict *verdict, struct team_stats_words *words);
void team_stats_explain_region(const struct team_stats_region *region, struct team_stats_words *words);
/* Adds to the reason that `words` has. */
void team_stats_explain_decision(const struct policy_decision *decision, struct team_stats_words *words);

void team_stats_print(FILE *out);

#endif
