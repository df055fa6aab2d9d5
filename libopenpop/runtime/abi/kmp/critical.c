/* Critical sections. */
#include "runtime/abi/critical.h"

#include "runtime/abi/kmp/entry.h"

KMP_ENTRY(void, __kmpc_critical, KMP_CALLER, abi_critical_name *name)
{
    abi_critical_enter(name, ABI_CLANG);
}

KMP_ENTRY(void, __kmpc_critical_with_hint, KMP_CALLER, abi_critical_name *name, uint32_t hint KMP_UNUSED)
{
    abi_critical_enter(name, ABI_CLANG);
}

KMP_ENTRY(void, __kmpc_end_critical, KMP_CALLER, abi_critical_name *name)
{
    abi_critical_leave(name);
}
