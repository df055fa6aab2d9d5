/* Chooses between TCP and RDMA for a job. Every failure ends the process with a message. */
#ifndef OPENPOP_TOOLS_TRANSPORT_H
#define OPENPOP_TOOLS_TRANSPORT_H

#include "net/job.h"
#include "net/mesh.h"
#include "settings/settings.h"

/* On the origin. Without a device there, the nodes have nothing to agree on. */
enum net_transport transport_propose(const struct settings *settings);

/* On every node, with the sockets from net_mesh_join. Settles job->transport. RDMA leaves the sockets -1. */
void transport_agree(struct net_job *job, const struct net_mesh *mesh, int sockets[]);

#endif
