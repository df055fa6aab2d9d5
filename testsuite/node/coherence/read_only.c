/* The userfaultfd back end on a kernel that, like Linux 5.14 and 5.15, ignores UFFDIO_COPY_MODE_WP in a
 * read-only mapping. */
#include "common/arch/syscall.h"
#include "node/linux/pages.h"
#include "support/unit.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096
};

long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_ioctl && (unsigned long)b == UFFDIO_COPY)
        ((struct uffdio_copy *)c)->mode &= ~UFFDIO_COPY_MODE_WP;
    long result = syscall(number, a, b, c, d, e, f);
    return result == -1 ? -errno : result;
}

static void a_copy_stays_protected_after_mprotect(void **state)
{
    (void)state;
    static const _Alignas(PAGE) char data[PAGE] = {7};
    const struct linux_pages *backend = &linux_pages_userfaultfd;
    long descriptor = backend->descriptor();
    if (descriptor < 0)
        skip();
    char *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct linux_range range = {(uintptr_t)page, PAGE, PROT_READ};
    assert_int_equal(backend->open((int)descriptor, PAGE), 0);
    assert_int_equal(backend->track(range), 0);
    assert_int_equal(backend->install(range, data, false), 0);
    assert_int_equal(mprotect(page, PAGE, PROT_READ | PROT_WRITE), 0);
    /* The kernel's write fails where a thread's would fault. */
    assert_null(getcwd(page, PAGE));
    assert_int_equal(errno, EFAULT);
    assert_int_equal(page[0], 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_copy_stays_protected_after_mprotect)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
