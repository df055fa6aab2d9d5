/* Chooses between TCP and RDMA for a job. Every failure ends the process with a message. */
#ifndef OPENPOP_LAUNCH_TRANSPORT_H
#define OPENPOP_LAUNCH_TRANSPORT_H

#include "common/job/launch.h"
#include "runtime/settings/settings.h"
#include "tools/mesh/mesh.h"

/* On the origin. Without a device there, the nodes have nothing to agree on. */
enum job_transport transport_propose(const struct settings *settings);

/* On every node, with the sockets from mesh_join. Settles job->transport. RDMA leaves the sockets -1.
 */
void transport_agree(struct job_launch *job, const struct mesh *mesh, int sockets[]);

#endif
