#include "cluster/descriptors.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/text.h"
#include "os/raw.h"

#include <dirent.h>
#include <fcntl.h>

bool cluster_descriptors_is_ours(int descriptor)
{
    return descriptor >= 0 && base_bare_next_kept((unsigned)descriptor) == descriptor;
}

long cluster_descriptors_close(unsigned first, unsigned last, long flags)
{
    if (first > last)
        return -EINVAL;
    for (int ours; (ours = base_bare_next_kept(first)) >= 0 && (unsigned)ours <= last;
         first = (unsigned)ours + 1) {
        long result = (unsigned)ours > first ? OS_RAW(SYS_close_range, first, ours - 1, flags) : 0;
        if (result)
            return result;
    }
    return first <= last ? OS_RAW(SYS_close_range, first, last, flags) : 0;
}

int cluster_descriptors_end(int least, int most)
{
    long folder = OS_RAW(SYS_openat, AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return most;
    _Alignas(struct dirent64) char entries[4096] = {0};
    int end = least;
    for (long size; (size = OS_RAW(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            int descriptor = (int)cluster_text_number(&name, 10);
            if (!cluster_descriptors_is_ours(descriptor))
                end = BASE_MAX(end, descriptor + 1);
        }
    }
    OS_RAW(SYS_close, folder);
    return BASE_MIN(end, most);
}
