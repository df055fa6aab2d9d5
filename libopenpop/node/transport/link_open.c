#include "node/transport/link_stream.h"

int transport_link_open(const struct job_launch *job, const struct transport_link_events *events)
{
#ifdef OPENPOP_RDMA
    if (job->transport == JOB_TRANSPORT_RDMA)
        return transport_link_open_over(&transport_stream_rdma, job, events);
#endif
    return transport_link_open_over(&transport_stream_tcp, job, events);
}
