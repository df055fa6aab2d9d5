/* Critical sections. The compiler gives each name 32 zeroed bytes, which have room for the lock itself. */
#include "abi/kmp/entry.h"
#include "team/barrier.h"

KMP_ENTRY(void, __kmpc_critical, KMP_CALLER, struct sync_lock *name)
{
    team_lock_acquire(team_current, name);
}

KMP_ENTRY(void, __kmpc_critical_with_hint, KMP_CALLER, struct sync_lock *name, uint32_t hint KMP_UNUSED)
{
    team_lock_acquire(team_current, name);
}

KMP_ENTRY(void, __kmpc_end_critical, KMP_CALLER, struct sync_lock *name)
{
    team_lock_release(team_current, name);
}
