#include "node/linux/huge.h"

#include "common/arch/syscall.h"

#include <fcntl.h>

#define SETTINGS "/sys/kernel/mm/transparent_hugepage/"

/* The letter that begins the chosen word of a setting such as "always [madvise] never", or 0. */
static char choice_in(const char *path)
{
    char text[64] = {0};
    long file = ARCH_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ARCH_SYSCALL(SYS_read, file, text, sizeof text - 1);
    ARCH_SYSCALL(SYS_close, file);
    for (const char *at = text; *at; at++)
        if (*at == '[')
            return at[1];
    return 0;
}

enum linux_huge_setting linux_huge_read_setting(void)
{
    char choice = choice_in(SETTINGS "hugepages-2048kB/enabled");
    if (!choice || choice == 'i')
        choice = choice_in(SETTINGS "enabled");
    if (choice == 'a')
        return LINUX_HUGE_ALWAYS;
    return choice == 'm' ? LINUX_HUGE_MADVISE : LINUX_HUGE_NEVER;
}
