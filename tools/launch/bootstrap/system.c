#include "tools/launch/bootstrap/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/job/launch.h"
#include "runtime/settings/settings.h"
#include "tools/launch/supervisor/job_file.h"

#define PERSONALITY_QUERY 0xffffffff

bool bootstrap_system_fix_layout(void)
{
    int persona = personality(PERSONALITY_QUERY);
    return persona >= 0 && personality((unsigned)persona | JOB_LAUNCH_PERSONALITY) >= 0;
}

#ifdef OPENPOP_CLUSTER

static const char *refused(const char *what)
{
    static char phrase[200];
    (void)snprintf(phrase, sizeof phrase, "this system does not allow %s: %s", what, strerror(errno));
    return phrase;
}

const char *bootstrap_system_layout_obstacle(void)
{
    int persona = personality(PERSONALITY_QUERY);
    if (!bootstrap_system_fix_layout())
        return refused("personality(ADDR_NO_RANDOMIZE)");
    personality((unsigned)persona);
    return NULL;
}

bool bootstrap_system_has_userfaultfd(void)
{
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    if (fd < 0)
        return false;
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_SIGBUS | UFFD_FEATURE_PAGEFAULT_FLAG_WP};
    /* A kernel built without write protection may accept the request and leave the feature out. */
    bool able = ioctl(fd, UFFDIO_API, &api) == 0 && (api.features & UFFD_FEATURE_PAGEFAULT_FLAG_WP);
    close(fd);
    return able;
}

/* Without userfaultfd, the node library fills protected pages through this file. */
static bool can_write_protected_memory(void)
{
    static const char constant = 0;
    int fd = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool able = pwrite(fd, &constant, 1, (off_t)(uintptr_t)&constant) == 1;
    close(fd);
    return able;
}

const char *bootstrap_system_fault_obstacle(void)
{
    if ((!settings_get()->use_mprotect && bootstrap_system_has_userfaultfd()) || can_write_protected_memory())
        return NULL;
    return refused(
        "userfaultfd with write protection, nor writing to protected pages through /proc/self/mem");
}

const char *bootstrap_system_dispatch_obstacle(void)
{
    if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0UL, 0UL, 0UL) != 0)
        return refused("Syscall User Dispatch (Linux 5.11)");
    return NULL;
}

#pragma weak openpop_cluster_job

const char *bootstrap_system_obstacle(void)
{
    /* Inside a job all of this is known to work, and the node library would refuse these calls. */
    if (openpop_cluster_job && openpop_cluster_job())
        return NULL;
    if (!supervisor_file_fits())
        return "ulimit -f is too low for the job's description";
    const char *obstacle = bootstrap_system_layout_obstacle();
    if (!obstacle)
        obstacle = bootstrap_system_fault_obstacle();
    return obstacle ? obstacle : bootstrap_system_dispatch_obstacle();
}

#else

const char *bootstrap_system_obstacle(void)
{
    return "openpop was built without cluster support";
}

#endif
