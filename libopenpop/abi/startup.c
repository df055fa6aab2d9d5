/* What happens when the library is loaded. Nothing here starts a thread, and only
 * OMP_DISPLAY_ENV with places loads hwloc. */
#include "abi/omp/display.h"
#include "base/span.h"
#include "team/region.h"
#include "team/remember.h"
#include "team/stats.h"
#include "team/trace.h"
#include "topo/calibration.h"
#include "topo/topo.h"

__attribute__((constructor)) static void abi_startup(void)
{
    base_span_find();
    topo_startup();
    topo_calibration_startup();
    team_remember_startup();
    team_startup();
    team_stats_startup();
    team_trace_startup();
    abi_affinity_startup();
    abi_environment_startup();
}
