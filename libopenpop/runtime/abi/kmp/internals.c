/* Functions that libomp exports for its own tools and tests, and that no compiler calls. They work on its
 * private structures, so a call must not get through to a copy of libomp that is loaded but knows nothing of
 * our threads. */
#include "common/base/message.h"
#include "runtime/abi/kmp/entry.h"

static _Noreturn void refuse(const char *name)
{
    base_fatal("the program calls %s, which works on LLVM's runtime alone", name);
}

#define REFUSED(name)                                                                                        \
    KMP_ENTRY(void, name, void)                                                                              \
    {                                                                                                        \
        refuse(#name);                                                                                       \
    }

REFUSED(__kmpc_calc_original_ivs_rectang)
REFUSED(__kmpc_for_collapsed_init)
REFUSED(__kmpc_process_loop_nest_rectang)
REFUSED(__kmpc_invoke_task_func)
REFUSED(__kmpc_task_get_depnode)
REFUSED(__kmpc_task_get_successors)
REFUSED(kmp_threadprivate_insert)
REFUSED(kmp_threadprivate_insert_private_data)
REFUSED(___kmp_allocate)
REFUSED(___kmp_free)
REFUSED(__kmp_fork_call)
REFUSED(__kmp_get_reduce_method)
REFUSED(__kmp_invoke_microtask)
REFUSED(__kmp_reap_monitor)
REFUSED(__kmp_reap_worker)
REFUSED(__kmp_release_64)
REFUSED(__kmp_reset_stats)
REFUSED(__kmp_wait_4)
REFUSED(__kmp_wait_64)
REFUSED(__kmp_itt_init_ittlib)
REFUSED(__kmp_itt_fini_ittlib)
REFUSED(__kmp_acquire_drdpa_lock)
REFUSED(__kmp_acquire_queuing_lock)
REFUSED(__kmp_acquire_tas_lock)
REFUSED(__kmp_acquire_ticket_lock)
REFUSED(__kmp_acquire_nested_drdpa_lock)
REFUSED(__kmp_acquire_nested_queuing_lock)
REFUSED(__kmp_acquire_nested_tas_lock)
REFUSED(__kmp_acquire_nested_ticket_lock)
