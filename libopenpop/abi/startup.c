/* What happens when the library is loaded. Nothing here loads hwloc or starts a thread. */
#include "base/span.h"
#include "team/region.h"
#include "topo/topo.h"

__attribute__((constructor)) static void abi_startup(void)
{
    base_span_find();
    topo_startup();
    team_startup();
}
