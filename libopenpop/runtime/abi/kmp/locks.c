/* The lock routines that Intel's compilers call. They work on the same locks as omp_set_lock. */
#include "runtime/abi/kmp/entry.h"
#include "runtime/abi/nest_lock.h"
#include "runtime/sync/lock.h"
#include "runtime/team/initial.h"

KMP_ENTRY(void, __kmpc_init_lock, KMP_CALLER, struct sync_lock *lock)
{
    sync_lock_init(lock);
}

KMP_ENTRY(void, __kmpc_set_lock, KMP_CALLER, struct sync_lock *lock)
{
    sync_lock_acquire(lock);
}

KMP_ENTRY(int, __kmpc_test_lock, KMP_CALLER, struct sync_lock *lock)
{
    return sync_lock_try(lock);
}

KMP_ENTRY(void, __kmpc_unset_lock, KMP_CALLER, struct sync_lock *lock)
{
    sync_lock_release(lock);
}

KMP_ENTRY(void, __kmpc_init_nest_lock, KMP_CALLER, struct abi_nest_lock *lock)
{
    atomic_store_explicit(&lock->state, 0, memory_order_relaxed);
}

KMP_ENTRY(void, __kmpc_set_nest_lock, KMP_CALLER, struct abi_nest_lock *lock)
{
    abi_nest_lock_acquire(lock, team_self()->tasks->current);
}

KMP_ENTRY(int, __kmpc_test_nest_lock, KMP_CALLER, struct abi_nest_lock *lock)
{
    return (int)abi_nest_lock_try(lock, team_self()->tasks->current);
}

KMP_ENTRY(void, __kmpc_unset_nest_lock, KMP_CALLER, struct abi_nest_lock *lock)
{
    abi_nest_lock_release(lock);
}

/* A lock owns no other resource, and the hint is not used. */
KMP_ALIAS(__kmpc_destroy_lock, __kmpc_init_lock);
KMP_ALIAS(__kmpc_destroy_nest_lock, __kmpc_init_nest_lock);
KMP_ALIAS(__kmpc_init_lock_with_hint, __kmpc_init_lock);
KMP_ALIAS(__kmpc_init_nest_lock_with_hint, __kmpc_init_nest_lock);
