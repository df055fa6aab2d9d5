/* Preloaded into `openpop run`: each node that it forks gets a monotonic clock some hours from the others',
 * as on separate machines. */
#include "support/check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

static void shift_next_child(void)
{
    static int children;
    /* The new namespace is for the caller's children only. */
    CHECK_EQUAL(unshare(CLONE_NEWTIME), 0);
    int offsets = open("/proc/self/timens_offsets", O_WRONLY | O_CLOEXEC);
    CHECK(dprintf(offsets, "monotonic %d 0\n", ++children % 3 * 10000) > 0);
    close(offsets);
}

__attribute__((visibility("default"))) pid_t fork(void)
{
    static pid_t launcher;
    if (!launcher)
        launcher = getpid();
    /* Not when a node forks its RDMA relay: Linux 6.1 would then refuse the node's threads. */
    if (getpid() == launcher)
        shift_next_child();
    return ((pid_t(*)(void))dlsym(RTLD_NEXT, "fork"))();
}
