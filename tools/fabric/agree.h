/* How the nodes of a job come to one decision on RDMA, over their TCP connections. One thread. */
#ifndef OPENPOP_FABRIC_AGREE_H
#define OPENPOP_FABRIC_AGREE_H

#include "tools/fabric/connect.h"

struct fabric_party {
    struct fabric_shape shape; /* fabric_agree sets the size of the rings */
    const int *sockets;        /* by peer */
    const char *interface;
    unsigned answer_ms;  /* how long other nodes may take to answer over TCP */
    unsigned connect_ms; /* and to connect over RDMA */
};

/* Connects to the other nodes, if all can. */
enum job_fabric_outcome fabric_agree(struct fabric_party *party, struct job_fabric_text *why);

#endif
