#include "base/span.h"

#pragma weak openpop_cluster_span

const struct span *base_span;

void base_span_find(void)
{
    base_span = openpop_cluster_span ? openpop_cluster_span() : NULL;
}
