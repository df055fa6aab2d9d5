/* The nodes of a job that spans machines meet, whichever launcher started them:
 *
 *   node -> origin   the handshake, at the contact's address
 *   origin -> node   the program's start, the digests of its files, and a struct arch_features
 *   node -> origin   a struct meeting_report
 *   origin -> node   a struct meeting_plan
 *   node -> origin   a struct ending, if its part ends first
 *
 * After the plan each forks the program and stays as its keeper. The programs have one mesh and the keepers
 * another, which is idle: the kernels probe it, so a node that is busy or stopped is not taken for lost. The
 * origin ends the job, at any stage, with an empty message. It alone reports failures while it can be
 * reached. Until then it may send an enum meeting_news. */
#ifndef OPENPOP_LAUNCH_MEETING_H
#define OPENPOP_LAUNCH_MEETING_H

#include "tools/launch/node.h"
#include "tools/launch/survey.h"

/* How long the other nodes leave the origin to report a failure first. */
#define MEETING_DEFERENCE_MS 2000

enum meeting_news {
    MEETING_NEXT_PROGRAM, /* after an exec, once each node has sent its ending: all begins again with the
                             start */
    MEETING_SECOND_JOB /* for a wrapper's child: the port follows at which its origin awaits the same secret
                        */
};

enum meeting_mesh {
    MEETING_KEEPERS,
    MEETING_PROGRAMS,
    MEETING_MESHES
};

struct meeting_report {
    struct survey survey;
    struct mesh_address addresses[MEETING_MESHES];
};

struct meeting_plan {
    struct job_launch job;
    struct mesh_address addresses[MEETING_MESHES][JOB_MAX_NODES];
};

/* One node's part. */
struct meeting {
    struct address contact;
    unsigned node;
    int listeners[MEETING_MESHES];
    int keepers[JOB_MAX_NODES]; /* connections, by peer; to and from the origin, those of the first call */
    struct node_descriptors descriptors;
    struct meeting_plan plan;
};

/* Opens this node's listeners at `own`, and puts their addresses in the report. */
void meeting_listen(struct meeting *meeting, struct mesh_address own, struct meeting_report *report);

/* For what came from another machine. The first also makes the strings safe. */
bool meeting_check_report(struct meeting_report *report, unsigned node, unsigned node_count);
bool meeting_check_plan(const struct meeting_plan *plan, unsigned node_count);

/* Once the plan is known, connects the keepers that are not the origin's to one another. */
bool meeting_join_keepers(struct meeting *meeting, struct mesh_error *error);
/* From now on a connection fails when its peer's machine has been silent for the link's time-out. On the
 * other nodes it takes twice that, so that the origin notices first. */
void meeting_probe(const struct meeting *meeting, unsigned peer);

/* In the keeper's child, and then in the keeper. */
_Noreturn void meeting_start_program(struct meeting *meeting, const struct program *program);
void meeting_leave_to_program(struct meeting *meeting);

#endif
