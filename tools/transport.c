#include "transport.h"

#include "command.h"
#include "net/rdma.h"
#include "options.h"

enum net_transport transport_propose(const struct settings *settings)
{
    struct net_rdma_text why;
    if (settings->transport == SETTINGS_TRANSPORT_TCP)
        return NET_TRANSPORT_TCP;
    bool required = settings->transport == SETTINGS_TRANSPORT_RDMA;
    if (net_rdma_present(&why))
        return required ? NET_TRANSPORT_RDMA : NET_TRANSPORT_EITHER;
    if (required)
        COMMAND_FAIL("--transport is rdma, but node 0 cannot use RDMA: %s", why.text);
    return NET_TRANSPORT_TCP;
}

void transport_agree(struct net_job *job, const struct net_mesh *mesh, int sockets[])
{
    if (job->transport == NET_TRANSPORT_TCP)
        return;
    struct net_rdma_text why;
    enum net_rdma_outcome outcome = net_rdma_join(mesh, sockets, options_settings()->interface, job, &why);
    if (outcome == NET_RDMA_BROKEN)
        COMMAND_FAIL("%s", why.text);
    if (outcome != NET_RDMA_CONNECTED && job->transport == NET_TRANSPORT_RDMA)
        COMMAND_FAIL("--transport is rdma, but %s", why.text);
    if (outcome == NET_RDMA_TIMED_OUT && mesh->node == 0)
        base_warn("using TCP ('--transport tcp' saves the wait), because %s", why.text);
    job->transport = outcome == NET_RDMA_CONNECTED ? NET_TRANSPORT_RDMA : NET_TRANSPORT_TCP;
}
