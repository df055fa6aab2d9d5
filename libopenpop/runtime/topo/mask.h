/* The CPUs that the process may use, and the default team size that follows from them. Any thread, unless a
 * function says otherwise. */
#ifndef OPENPOP_TOPO_MASK_H
#define OPENPOP_TOPO_MASK_H

#include "runtime/settings/cpus.h"

/* Records the calling thread's affinity mask as the process's, unless one has been recorded. */
void topo_startup(void);
/* Records it in any case. No other thread may be using OpenMP. */
void topo_record_mask(void);
/* The recorded mask. */
const struct settings_cpus *topo_process_cpus(void);
/* The CPUs that the calling thread may run on now. */
struct settings_cpus topo_thread_cpus(void);

/* The number of CPUs in the process's mask, or of all nodes in a job. */
unsigned topo_cpu_count(void);
/* The same, capped by the control group's CPU quota. */
unsigned topo_default_team_size(void);
/* Makes the CPUs of one node a job's default team size. Call it before any other thread runs. */
void topo_size_team_for_node(unsigned node);

#endif
