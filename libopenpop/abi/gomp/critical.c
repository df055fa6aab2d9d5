/* Critical sections, and the atomic updates that the processor cannot do. */
#include "abi/gomp/entry.h"
#include "team/barrier.h"

#define SMALLEST_PAGE 4096

/* In a job a lock's page follows the lock from node to node, so nothing else may lie on it. */
struct lone_lock {
    _Alignas(SMALLEST_PAGE) struct sync_lock lock;
};

static struct lone_lock unnamed_critical;
static struct lone_lock atomic_update;

GOMP_ENTRY(void, GOMP_critical_start, void)
{
    team_lock_acquire(team_current, &unnamed_critical.lock);
}

GOMP_ENTRY(void, GOMP_critical_end, void)
{
    team_lock_release(team_current, &unnamed_critical.lock);
}

/* The compiler gives each name a zeroed pointer, which has room for the lock itself. */
GOMP_ENTRY(void, GOMP_critical_name_start, void **name)
{
    team_lock_acquire(team_current, (struct sync_lock *)name);
}

GOMP_ENTRY(void, GOMP_critical_name_end, void **name)
{
    team_lock_release(team_current, (struct sync_lock *)name);
}

GOMP_ENTRY(void, GOMP_atomic_start, void)
{
    team_lock_acquire(team_current, &atomic_update.lock);
}

GOMP_ENTRY(void, GOMP_atomic_end, void)
{
    team_lock_release(team_current, &atomic_update.lock);
}
