/* The kernel's version, for behaviour that cannot be probed. Any thread. */
#ifndef OPENPOP_LINUX_VERSION_H
#define OPENPOP_LINUX_VERSION_H

#include "common/arch/syscall.h"
#include "common/freestanding/text.h"

#include <sys/utsname.h>

static inline bool linux_version_reaches(const char *release, unsigned major, unsigned minor)
{
    uint64_t found = freestanding_text_number(&release, 10);
    release += *release == '.';
    return found > major || (found == major && freestanding_text_number(&release, 10) >= minor);
}

static inline bool linux_version_is_at_least(unsigned major, unsigned minor)
{
    struct utsname system = {0};
    ARCH_SYSCALL(SYS_uname, &system);
    return linux_version_reaches(system.release, major, minor);
}

#endif
