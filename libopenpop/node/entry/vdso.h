/* The vDSO, through which libc reads clocks and the CPU's number. On the other nodes its functions are
 * replaced, so that every way to read the time gives the job's clock (process/clock.h). */
#ifndef OPENPOP_ENTRY_VDSO_H
#define OPENPOP_ENTRY_VDSO_H

#include "common/arch/context.h"
#include "node/linux/maps.h"

/* While the node joins the job. */
void entry_vdso_open(struct linux_mapping own_vdso);
/* At the origin, before any thread leaves it. */
void entry_vdso_share(void);

/* Any thread. The vDSO differs between nodes, so a thread that is inside it must not migrate. */
bool entry_vdso_contains(const struct arch_context *context);

#endif
