#include "node/syscall/cpu_files.h"

#include "common/base/compiler.h"
#include "node/process/affinity.h"

#include <fcntl.h>
#include <sys/mman.h>

#define FOLDER "/sys/devices/system/cpu/"

enum {
    LIST_MAX = 4096 /* holds every other CPU */
};

/* A byte at a time, so as not to read past a shorter string. */
static bool is_named(const char *path, const char *name)
{
    for (char byte; arch_copy_checked(&byte, path, 1) == 0 && byte == *name; path++, name++)
        if (!byte)
            return true;
    return false;
}

/* A list is like "0-3,8". */
static struct thread_cpus parse(const char *text, long size)
{
    struct thread_cpus cpus = {0};
    unsigned first = JOB_MAX_CPUS, number = 0;
    for (long i = 0; i < size; i++) {
        if (text[i] >= '0' && text[i] <= '9') {
            number = number * 10 + (unsigned)(text[i] - '0');
            continue;
        }
        for (unsigned cpu = BASE_MIN(first, number); cpu <= number && cpu < JOB_MAX_CPUS; cpu++)
            thread_cpus_add(&cpus, cpu);
        first = text[i] == '-' ? number : JOB_MAX_CPUS;
        number = 0;
    }
    return cpus;
}

static char *print_number(char *at, int number, char after)
{
    for (int unit = 1000; unit; unit /= 10)
        if (number >= unit || unit == 1)
            *at++ = (char)('0' + number / unit % 10);
    *at++ = after;
    return at;
}

long syscall_cpu_files_print(char *text, const struct thread_cpus *cpus)
{
    char *at = text;
    THREAD_EACH_CPU(cpu, cpus)
    {
        if (!thread_cpus_has(cpus, cpu + 1))
            at = print_number(at, cpu, thread_cpus_next(cpus, cpu) < 0 ? '\n' : ',');
        else if (!thread_cpus_has(cpus, cpu - 1))
            at = print_number(at, cpu, '-');
    }
    return at - text;
}

static bool open_list(const char *name, int flags, long *result)
{
    char text[LIST_MAX] = "";
    long file = ARCH_RAW(SYS_open, name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct thread_cpus real = parse(text, ARCH_RAW(SYS_read, file, text, sizeof text)), all = real;
    ARCH_RAW(SYS_close, file);
    THREAD_EACH_CPU(cpu, process_affinity_job_cpus())
    thread_cpus_add(&all, cpu);
    if (thread_cpus_equal(&all, &real))
        return false;
    *result = ARCH_RAW(SYS_memfd_create, name, flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    if (*result >= 0)
        ARCH_RAW(SYS_pwrite64, *result, text, syscall_cpu_files_print(text, &all), 0);
    return true;
}

bool syscall_cpu_files_open(const char *path, int flags, long *result)
{
    static const char *const names[] = {FOLDER "online", FOLDER "possible", FOLDER "present"};
    for (size_t i = 0; i < BASE_COUNT(names) && (flags & (O_ACCMODE | O_DIRECTORY | O_PATH)) == O_RDONLY; i++)
        if (is_named(path, names[i]))
            return open_list(names[i], flags, result);
    return false;
}
