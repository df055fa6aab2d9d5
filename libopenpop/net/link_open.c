#include "net/link_stream.h"

int net_link_open(const struct net_job *job, const struct net_link_events *events)
{
#ifdef OPENPOP_RDMA
    if (job->transport == NET_TRANSPORT_RDMA)
        return net_link_open_over(&net_stream_rdma, job, events);
#endif
    return net_link_open_over(&net_stream_tcp, job, events);
}
