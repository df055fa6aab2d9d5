/* Turns a process into one node of a job, whichever launcher started it. Every failure ends the process with
 * a message. */
#ifndef OPENPOP_TOOLS_NODE_H
#define OPENPOP_TOOLS_NODE_H

#include "net/job.h"
#include "net/mesh.h"
#include "program.h"
#include "settings/settings.h"

/* High descriptors, out of the program's way, for the struct net_job and then the connections. */
struct node_descriptors {
    int numbers[SPAN_MAX_NODES];
};

/* Keeps the numbers occupied until node_start, so that nothing else lands on them. */
struct node_descriptors node_reserve_descriptors(unsigned node_count);

/* Fills in what the settings decide. */
void node_describe_job(struct net_job *job, const struct settings *settings, unsigned node_count);

void node_pin(const struct settings_cpus *cpus);
/* To the first of so many shares of this machine. */
void node_pin_to_origin(unsigned node_count);

/* Joins the other nodes and executes the program. Fills in this node's part of `job`. */
_Noreturn void node_start(struct net_job *job, const struct net_mesh *mesh,
                          const struct node_descriptors *descriptors, const struct program *program);

#endif
