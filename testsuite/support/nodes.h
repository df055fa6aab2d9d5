/* For programs that are built against libgomp and run in a job. */
#ifndef OPENPOP_CLUSTER_NODES_H
#define OPENPOP_CLUSTER_NODES_H

#include "support/check.h"

#include <omp.h>
#include <openpop.h>
#include <stdint.h>
#include <string.h>

#pragma weak openpop_get_num_nodes
#pragma weak openpop_get_node_num
#pragma weak openpop_get_num_domains
#pragma weak openpop_get_domain_node
#pragma weak openpop_move_to_domain

struct nodes_case {
    const char *name;
    void (*run)(void);
};

/* A bit for each. Beyond 64 nodes they repeat, so check the statistics too. */
static uint64_t nodes_seen;

/* Call it where the work is done. */
static inline void nodes_note(void)
{
    uint64_t bit = UINT64_C(1) << openpop_get_node_num() % 64;
#pragma omp atomic
    nodes_seen |= bit;
}

static inline int nodes_first_domain(int node)
{
    int domain = 0;
    while (openpop_get_domain_node(domain) != node)
        CHECK(++domain < openpop_get_num_domains());
    return domain;
}

/* For a program that placement may take off a node before it has noted that. Check the node's faults instead.
 */
static inline void nodes_run(const char *name, const struct nodes_case *cases)
{
    CHECK(name && openpop_get_num_nodes && openpop_get_num_nodes() > 1);
    while (cases->name && strcmp(cases->name, name) != 0)
        cases++;
    CHECK(cases->name);
    cases->run();
}

/* Runs the case that is named, and checks that every node took part. */
static inline int nodes_main(const char *name, const struct nodes_case *cases)
{
    nodes_run(name, cases);
    CHECK_EQUAL(__builtin_popcountll(nodes_seen),
                openpop_get_num_nodes() < 64 ? openpop_get_num_nodes() : 64);
    return 0;
}

#endif
