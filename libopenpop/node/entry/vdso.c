#include "node/entry/vdso.h"

#include "common/arch/vdso.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/entry/libc.h"
#include "node/entry/run.h"
#include "node/process/affinity.h"
#include "node/process/clock.h"
#include "node/transport/progress.h"

#include <fcntl.h>
#include <string.h>
#include <sys/time.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the loader's name. */
extern uintptr_t _rtld_global_ro[] __attribute__((weak, visibility("default")));
/* Every version of glibc has kept its pointers into the vDSO within so many words of that structure. */
#define LOADER_WORDS 110

struct reading {
    clockid_t clock;
    uint64_t ns;
};

static struct linux_mapping vdso;
static long (*read_in_vdso)(clockid_t, struct timespec *);

static void read_inside(void *argument)
{
    struct reading *reading = argument;
    reading->ns = process_clock_read(thread_self(), reading->clock);
}

/* ---- The replacements. They run on the program's stack, so the thread may migrate at any point. ---- */

static long vdso_clock_gettime(clockid_t clock, struct timespec *time)
{
    struct reading reading = {.clock = clock};
    entry_run(read_inside, &reading);
    if (!reading.ns)
        return arch_trap(SYS_clock_gettime, clock, (long)time, 0);
    *time = arch_timespec(reading.ns);
    return 0;
}

static long vdso_gettimeofday(struct timeval *time, void *zone)
{
    struct timespec now = {0};
    if (!time || zone)
        return arch_trap(SYS_gettimeofday, (long)time, (long)zone, 0);
    vdso_clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){.tv_sec = now.tv_sec, .tv_usec = now.tv_nsec / 1000};
    return 0;
}

static time_t vdso_time(time_t *time)
{
    struct timespec now = {0};
    vdso_clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (time)
        *time = now.tv_sec;
    return now.tv_sec;
}

static long vdso_clock_getres(clockid_t clock, struct timespec *resolution)
{
    return arch_trap(SYS_clock_getres, clock, (long)resolution, 0);
}

static long vdso_getrandom(void *buffer, size_t size, unsigned flags)
{
    return arch_trap(SYS_getrandom, (long)buffer, (long)size, flags);
}

/* The origin keeps the kernel's vDSO, which makes a system call for CPU clocks. This saves its signal. */
static long read_for_libc(clockid_t clock, struct timespec *time)
{
    bool of_cpu = clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    return of_cpu && transport_node == 0 ? entry_libc_call(SYS_clock_gettime, clock, (long)time, 0)
                                         : read_in_vdso(clock, time);
}

/* ---- Installing them ---- */

static void find_clock_function(void)
{
    uint64_t offset = 0;
    arch_vdso_find((const void *)vdso.start, vdso.end - vdso.start, ARCH_VDSO_PREFIX "clock_gettime",
                   &offset);
    read_in_vdso = (long (*)(clockid_t, struct timespec *))(offset ? vdso.start + offset : 0);
}

/* Exporting clock_gettime would hide calls from a preloaded library that fakes the time. So this replaces the
 * pointer to the vDSO's function that the loader keeps for libc since glibc 2.31. That memory is read-only.
 */
static void redirect_libc(void)
{
    for (size_t i = 0; read_in_vdso && _rtld_global_ro && i < LOADER_WORDS; i++) {
        if (_rtld_global_ro[i] != (uintptr_t)read_in_vdso)
            continue;
        long memory = ARCH_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/mem", O_WRONLY);
        ARCH_SYSCALL(SYS_pwrite64, memory, &(uintptr_t){(uintptr_t)read_for_libc}, sizeof(uintptr_t),
                     &_rtld_global_ro[i]);
        ARCH_SYSCALL(SYS_close, memory);
        return;
    }
}

/* libc holds the addresses of the origin's functions, so each node patches a copy of the origin's vDSO. */
static void on_vdso(const struct transport_message *message)
{
    static const struct {
        const char *name;
        void (*function)(void);
    } functions[] = {
        {ARCH_VDSO_PREFIX "clock_gettime", (void (*)(void))vdso_clock_gettime},
        {ARCH_VDSO_PREFIX "gettimeofday", (void (*)(void))vdso_gettimeofday},
        {ARCH_VDSO_PREFIX "time", (void (*)(void))vdso_time},
        {ARCH_VDSO_PREFIX "clock_getres", (void (*)(void))vdso_clock_getres},
        {ARCH_VDSO_PREFIX "getcpu", (void (*)(void))process_affinity_getcpu},
        {ARCH_VDSO_PREFIX "getrandom", (void (*)(void))vdso_getrandom},
    };
    size_t size = vdso.end - vdso.start;
    transport_progress_require(message, message->from == 0 && message->size == size);
    freestanding_check(ARCH_SYSCALL(SYS_mmap, vdso.start, size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                       "replace its vDSO");
    void *image = memcpy((void *)vdso.start, message->body, size);
    for (size_t i = 0; i < BASE_COUNT(functions); i++)
        transport_progress_require(message,
                                   arch_vdso_redirect(image, size, functions[i].name, functions[i].function));
    freestanding_check(ARCH_SYSCALL(SYS_mprotect, vdso.start, size, PROT_READ | PROT_EXEC),
                       "replace its vDSO");
    find_clock_function();
}

void entry_vdso_open(struct linux_mapping own_vdso)
{
    vdso = own_vdso;
    transport_progress_handle(TRANSPORT_VDSO, 1, on_vdso);
}

/* On the origin too, getcpu must give a CPU that is in the thread's mask. */
static void redirect_getcpu(void)
{
    size_t size = vdso.end - vdso.start;
    freestanding_check(ARCH_SYSCALL(SYS_mprotect, vdso.start, size, PROT_READ | PROT_WRITE),
                       "change its vDSO");
    arch_vdso_redirect((void *)vdso.start, size, ARCH_VDSO_PREFIX "getcpu",
                       (void (*)(void))process_affinity_getcpu);
    freestanding_check(ARCH_SYSCALL(SYS_mprotect, vdso.start, size, PROT_READ | PROT_EXEC),
                       "change its vDSO");
}

void entry_vdso_share(void)
{
    if (!vdso.start)
        return;
    redirect_getcpu();
    find_clock_function();
    redirect_libc();
    transport_progress_lock();
    for (unsigned node = 1; node < transport_node_count; node++)
        transport_link_send(node, TRANSPORT_VDSO, (const void *)vdso.start, vdso.end - vdso.start, NULL, 0);
    transport_progress_unlock();
}

bool entry_vdso_contains(const struct arch_context *context)
{
    return arch_context_pc(context) - vdso.start < vdso.end - vdso.start;
}
