/* The lock routines. Both languages pass a lock's address. Fortran gives a lock 4 bytes and a nest lock 8. */
#include "common/base/sanitizer.h"
#include "runtime/abi/nest_lock.h"
#include "runtime/abi/omp/routine.h"
#include "runtime/sync/lock.h"
#include "runtime/team/initial.h"

#include <pthread.h>

_Static_assert(sizeof(struct sync_lock) == 4 && sizeof(struct abi_nest_lock) == 8,
               "programs give no more room");
_Static_assert(sizeof(struct task) >= ABI_OWNER_SPACING, "tasks own nest locks");

/* Exports `function` as `symbol`, through an alias that exports.map hides. */
#define VERSIONED(alias_name, function, symbol)                                                              \
    BASE_EXPORT extern __typeof__(function)(alias_name) __attribute__((alias(#function)));                   \
    __asm__(".symver " #alias_name ", " symbol)

/* The C and Fortran forms, as they are now and as they were before OpenMP 3.0. The current version is spelt
 * out too, because the linker drops a plain name that has the address of its older version. */
#define LOCK_ROUTINE(name, current, old)                                                                     \
    VERSIONED(abi_new_##name, current, #name "@@OMP_3.0");                                                   \
    VERSIONED(abi_new_##name##_, current, #name "_@@OMP_3.0");                                               \
    VERSIONED(abi_old_##name, old, #name "@OMP_1.0");                                                        \
    VERSIONED(abi_old_##name##_, old, #name "_@OMP_1.0")

static void init(struct sync_lock *lock)
{
    sync_lock_init(lock);
}

static void set(struct sync_lock *lock)
{
    sync_lock_acquire(lock);
    base_sanitizer_acquire(lock);
}

static int test(struct sync_lock *lock)
{
    if (!sync_lock_try(lock))
        return false;
    base_sanitizer_acquire(lock);
    return true;
}

static void unset(struct sync_lock *lock)
{
    base_sanitizer_release(lock);
    sync_lock_release(lock);
}

/* A lock owns no other resource. */
static void destroy(void *lock)
{
    (void)lock;
}

LOCK_ROUTINE(omp_init_lock, init, init);
LOCK_ROUTINE(omp_set_lock, set, set);
LOCK_ROUTINE(omp_test_lock, test, test);
LOCK_ROUTINE(omp_unset_lock, unset, unset);
LOCK_ROUTINE(omp_destroy_lock, destroy, destroy);

static void init_nest(struct abi_nest_lock *lock)
{
    atomic_store_explicit(&lock->state, 0, memory_order_relaxed);
}

static void set_for_task(struct abi_nest_lock *lock)
{
    abi_nest_lock_acquire(lock, team_self()->tasks->current);
}

static int test_for_task(struct abi_nest_lock *lock)
{
    return (int)abi_nest_lock_try(lock, team_self()->tasks->current);
}

/* Before OpenMP 3.0 threads owned nest locks. A pthread_t is the address of a large block. */
static void set_for_thread(struct abi_nest_lock *lock)
{
    abi_nest_lock_acquire(lock, (const void *)pthread_self());
}

static int test_for_thread(struct abi_nest_lock *lock)
{
    return (int)abi_nest_lock_try(lock, (const void *)pthread_self());
}

static void unset_nest(struct abi_nest_lock *lock)
{
    abi_nest_lock_release(lock);
}

LOCK_ROUTINE(omp_init_nest_lock, init_nest, init_nest);
LOCK_ROUTINE(omp_set_nest_lock, set_for_task, set_for_thread);
LOCK_ROUTINE(omp_test_nest_lock, test_for_task, test_for_thread);
LOCK_ROUTINE(omp_unset_nest_lock, unset_nest, unset_nest);
LOCK_ROUTINE(omp_destroy_nest_lock, destroy, destroy);
