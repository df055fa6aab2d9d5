/* How the nodes of a job that spans machines get ready, whichever launcher started them. origin.c and peer.c
 * are the two sides.
 *
 *   peer -> origin   the handshake (mesh/handshake.h), at the origin's address (address.h)
 *   both ways        under srun or mpirun, a check that all tasks run the same command (invocation.h)
 *   origin -> peer   how the program starts (start.h), the digests of its files (files.h), the CPU's features
 *   peer -> origin   a struct bootstrap_report
 *   origin -> peer   a struct bootstrap_plan
 *
 * Each then forks the program and stays as its supervisor. The programs have one mesh and the supervisors
 * another, which is idle: TCP keep-alive watches it, so a node that is busy or stopped is not taken for lost.
 *
 *   peer -> origin   a struct supervisor_exit, if its program ends first or it loses a link
 *   origin -> peer   an enum bootstrap_request
 *
 * The origin dismisses a peer, at any stage, with an empty message. As long as it can be reached, it alone
 * prints failures. For the main thread. */
#ifndef OPENPOP_LAUNCH_BOOTSTRAP_PROTOCOL_H
#define OPENPOP_LAUNCH_BOOTSTRAP_PROTOCOL_H

#include "tools/launch/bootstrap/address.h"
#include "tools/launch/bootstrap/node.h"

/* A peer's time-outs are this much longer than the origin's, so that the origin reports a failure first. */
#define BOOTSTRAP_PEER_DELAY_S 2

enum bootstrap_request {
    BOOTSTRAP_NEXT_PROGRAM, /* after an exec: the protocol begins again with how the program starts */
    BOOTSTRAP_SECOND_JOB,   /* for a wrapper's child: its origin's port follows, and the secret is the same */
};

enum bootstrap_mesh {
    BOOTSTRAP_SUPERVISORS,
    BOOTSTRAP_PROGRAMS,
    BOOTSTRAP_MESHES
};

/* What a node tells the origin about itself. */
struct bootstrap_report {
    char host[COMMAND_HOST_SIZE];
    char refusal[1024]; /* why the node cannot take part; or empty */
    char boot_id[40];   /* equal for nodes that share a kernel, whatever their host names */
    uint64_t descriptor_limit;
    uint32_t machine_cpus;
    uint32_t on_one_core;
    uint32_t domain_count;
    struct job_domain domains[JOB_MAX_DOMAINS];
    struct mesh_address addresses[BOOTSTRAP_MESHES];
};

struct bootstrap_plan {
    struct job_launch job;
    struct mesh_address addresses[BOOTSTRAP_MESHES][JOB_MAX_NODES];
};

/* One node's state. */
struct bootstrap {
    struct bootstrap_address address;
    unsigned node;
    int listeners[BOOTSTRAP_MESHES];
    int links[JOB_MAX_NODES]; /* to the other supervisors, by node */
    struct bootstrap_descriptors descriptors;
    struct bootstrap_plan plan;
};

/* Describes this machine, and opens this node's listeners at `own`. */
void bootstrap_make_report(struct bootstrap *self, struct mesh_address own, struct bootstrap_report *report);

/* Check what came from another machine. The first also terminates the strings. */
bool bootstrap_check_report(struct bootstrap_report *report, unsigned node, unsigned node_count);
bool bootstrap_check_plan(const struct bootstrap_plan *plan, unsigned node_count);

/* How to join one of the meshes, once the plan is known. */
struct mesh bootstrap_mesh(const struct bootstrap *self, enum bootstrap_mesh which);

/* From now on the link fails when the peer's machine has been silent for --link-timeout. On nodes other than
 * the origin it takes twice as long, so that the origin notices first. */
void bootstrap_keep_alive(const struct bootstrap *self, unsigned peer);

/* Turns this process into the node's program, or a new child. */
_Noreturn void bootstrap_become_program(struct bootstrap *self, const struct program *program);
void bootstrap_fork_program(struct bootstrap *self, const struct program *program);

#endif
