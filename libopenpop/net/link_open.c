#include "net/link_stream.h"

int net_link_open(const struct net_job *job, const struct net_link_events *events)
{
    return net_link_open_over(&net_stream_tcp, job, events);
}
