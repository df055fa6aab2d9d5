/* Moves a job from TCP to RDMA, if every node can. */
#ifndef OPENPOP_TRANSPORT_RDMA_H
#define OPENPOP_TRANSPORT_RDMA_H

#include "common/job/fabric.h"

/* What the transport must know of the layers above it. Called with a channel's lock, or while polling. */
struct transport_rdma_host {
    /* The calling thread's selector of Syscall User Dispatch, or NULL if its calls are not intercepted. */
    char *(*selector)(void);
    /* Whether the program's page there is present and anonymous, if it is being sent. Pinning a file's page
     * would make a private copy of it. */
    bool (*is_anonymous)(uintptr_t address);
};

/* Settles job->transport, or ends the job if that is RDMA and cannot be had. Every node calls it while it has
 * one thread, before transport_progress_open. */
void transport_rdma_join(struct job_launch *job, char **environment, const struct transport_rdma_host *host);

/* Fills in the counters of RDMA. Any thread. */
void transport_rdma_count(struct job_counters *counters);

/* For transport_rdma_join alone. */
void transport_rdma_use(const struct job_fabric *connected, const struct transport_rdma_host *host);

#endif
