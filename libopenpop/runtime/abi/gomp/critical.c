/* Critical sections, and the atomic updates that the processor cannot do. */
#include "runtime/abi/critical.h"

#include "runtime/abi/gomp/entry.h"

GOMP_ENTRY(void, GOMP_critical_start, void)
{
    abi_critical_enter(&abi_critical_unnamed, ABI_GCC);
}

GOMP_ENTRY(void, GOMP_critical_end, void)
{
    abi_critical_leave(&abi_critical_unnamed);
}

GOMP_ENTRY(void, GOMP_critical_name_start, abi_critical_name *name)
{
    abi_critical_enter(name, ABI_GCC);
}

GOMP_ENTRY(void, GOMP_critical_name_end, abi_critical_name *name)
{
    abi_critical_leave(name);
}

GOMP_ENTRY(void, GOMP_atomic_start, void)
{
    abi_atomic_begin();
}

GOMP_ENTRY(void, GOMP_atomic_end, void)
{
    abi_atomic_end();
}
