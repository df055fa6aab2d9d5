#include "tools/launch/transport.h"

#include "tools/command/command.h"
#include "tools/command/options.h"
#include "tools/relay/rdma.h"

enum job_transport transport_propose(const struct settings *settings)
{
    struct relay_rdma_text why;
    if (settings->transport == SETTINGS_TRANSPORT_TCP)
        return JOB_TRANSPORT_TCP;
    bool required = settings->transport == SETTINGS_TRANSPORT_RDMA;
    if (relay_rdma_present(&why))
        return required ? JOB_TRANSPORT_RDMA : JOB_TRANSPORT_EITHER;
    if (required)
        COMMAND_FAIL("--transport is rdma, but node 0 cannot use RDMA: %s", why.text);
    return JOB_TRANSPORT_TCP;
}

void transport_agree(struct job_launch *job, const struct mesh *mesh, int sockets[])
{
    if (job->transport == JOB_TRANSPORT_TCP)
        return;
    struct relay_rdma_text why;
    enum relay_rdma_outcome outcome =
        relay_rdma_join(mesh, sockets, command_settings()->interface, job, &why);
    if (outcome == RELAY_RDMA_BROKEN)
        COMMAND_FAIL("%s", why.text);
    if (outcome != RELAY_RDMA_CONNECTED && job->transport == JOB_TRANSPORT_RDMA)
        COMMAND_FAIL("--transport is rdma, but %s", why.text);
    if (outcome == RELAY_RDMA_TIMED_OUT && mesh->node == 0)
        base_warn("using TCP ('--transport tcp' saves the wait), because %s", why.text);
    job->transport = outcome == RELAY_RDMA_CONNECTED ? JOB_TRANSPORT_RDMA : JOB_TRANSPORT_TCP;
}
