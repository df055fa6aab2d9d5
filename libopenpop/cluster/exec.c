#include "cluster/exec.h"

long cluster_exec(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    return os_raw_call_unless(&thread->interrupted, number, arguments);
}
