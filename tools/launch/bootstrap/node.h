/* Turns a process into one node of a job, whichever launcher started it. For the main thread. A failure ends
 * the process with a message. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_NODE_H
#define OPENPOP_LAUNCH_BOOTSTRAP_NODE_H

#include "common/job/launch.h"
#include "runtime/settings/settings.h"
#include "tools/launch/program/program.h"
#include "tools/mesh/mesh.h"

/* High descriptors, out of the program's way, for the struct job_launch and then the connections. */
struct bootstrap_descriptors {
    int numbers[JOB_MAX_NODES];
};

/* Keeps the numbers occupied until the node starts, so that no other descriptor gets them. */
struct bootstrap_descriptors bootstrap_node_reserve_descriptors(unsigned node_count);

/* Fills in what the settings decide. */
void bootstrap_node_describe_job(struct job_launch *job, const struct settings *settings,
                                 unsigned node_count);

/* Once the job has its domains. They take at most half of `descriptor_limit`, the lowest of the nodes'. */
void bootstrap_node_choose_shards(struct job_launch *job, const struct settings *settings,
                                  uint64_t descriptor_limit);

void bootstrap_node_pin(const struct settings_cpus *cpus);
/* To the first of so many shares of this machine. */
void bootstrap_node_pin_to_origin(unsigned node_count);

/* Joins the other nodes and executes the program. Fills in this node's part of `job`. */
_Noreturn void bootstrap_node_start(struct job_launch *job, const struct mesh *mesh,
                                    const struct bootstrap_descriptors *descriptors,
                                    const struct program *program);

#endif
