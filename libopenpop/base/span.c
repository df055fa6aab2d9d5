#include "base/span.h"

#pragma weak openpop_cluster_span

const struct span *base_span;
const struct trace_recorder *_Atomic base_trace_recorder;

void base_span_find(void)
{
    base_span = openpop_cluster_span ? openpop_cluster_span() : NULL;
}

void base_span_set_fault_cost(uint64_t ns)
{
    /* The cluster library's own is private to each node. This copy is shared. */
    static struct span calibrated;
    calibrated = *base_span;
    calibrated.fault_cost_ns = ns;
    base_span = &calibrated;
}
