#include "node/syscall/cpu_files.h"

#include "common/freestanding/text.h"
#include "node/process/affinity.h"
#include "node/syscall/descriptors.h"

#include <sys/mman.h>

/* Enough to list every other CPU. */
#define LIST_MAX 4096

/* A list is like "0-3,8". */
static struct thread_cpus parse(const char *text)
{
    struct thread_cpus cpus = {0};
    while (*text >= '0' && *text <= '9') {
        uint64_t first = freestanding_text_number(&text, 10), last = first;
        if (*text == '-') {
            text++;
            last = freestanding_text_number(&text, 10);
        }
        for (uint64_t cpu = first; cpu <= last && cpu < JOB_MAX_CPUS; cpu++)
            thread_cpus_add(&cpus, (unsigned)cpu);
        text += *text == ',';
    }
    return cpus;
}

static char *print_number(char *at, int number, const char *after)
{
    return freestanding_text_put(freestanding_text_put_number(at, (unsigned)number, 10, 1), after);
}

long syscall_cpu_files_print(char *text, const struct thread_cpus *cpus)
{
    char *at = text;
    THREAD_EACH_CPU(cpu, cpus)
    {
        if (!thread_cpus_has(cpus, cpu + 1))
            at = print_number(at, cpu, thread_cpus_next(cpus, cpu) < 0 ? "\n" : ",");
        else if (!thread_cpus_has(cpus, cpu - 1))
            at = print_number(at, cpu, "-");
    }
    return at - text;
}

static bool is_list_of_cpus(const char *path)
{
    const char *name = freestanding_text_after(path, "/sys/devices/system/cpu/");
    return name && (freestanding_text_equal(name, "online") || freestanding_text_equal(name, "possible") ||
                    freestanding_text_equal(name, "present"));
}

void syscall_cpu_files_opened(int descriptor, const char *path)
{
    if (!is_list_of_cpus(path))
        return;
    char text[LIST_MAX] = "";
    if (ARCH_SYSCALL(SYS_pread64, descriptor, text, sizeof text - 1, 0) < 0)
        return;
    struct thread_cpus real = parse(text), all = real;
    THREAD_EACH_CPU(cpu, process_affinity_job_cpus())
    thread_cpus_add(&all, cpu);
    long copy = thread_cpus_equal(&all, &real) ? -1 : ARCH_SYSCALL(SYS_memfd_create, path, MFD_CLOEXEC);
    if (copy < 0)
        return;
    ARCH_SYSCALL(SYS_pwrite64, copy, text, syscall_cpu_files_print(text, &all), 0);
    syscall_descriptors_replace(descriptor, (int)copy);
    ARCH_SYSCALL(SYS_close, copy);
}
