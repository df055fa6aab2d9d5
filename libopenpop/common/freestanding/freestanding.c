#include "common/freestanding/freestanding.h"

#include "common/arch/cpu.h"
#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/text.h"

#include <elf.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    MAP_UNIT = 65536,
    KEPT_END = 16384, /* fork copies the table of descriptors up to the highest */
    LOCK_SPINS = 100
};

/* The linker puts this at the library's start. */
extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static unsigned own_node;
static int exit_status = 1;
static _Atomic uintptr_t next_address = FREESTANDING_MEMORY;
static int kept[FREESTANDING_KEPT_MAX];
static unsigned kept_count, kept_planned;
static int lowest_kept = -1;
static struct freestanding_failure *record;
static long record_process; /* a child of vfork shares our memory, but its failure is not the node's */

struct line {
    size_t length;
    char text[512];
};

static void put(struct line *line, const char *text)
{
    while (*text && line->length < sizeof line->text - 1)
        line->text[line->length++] = *text++;
}

static void put_number(struct line *line, uint64_t value, char conversion)
{
    char digits[24];
    bool negative = conversion == 'd' && (int64_t)value < 0;
    freestanding_text_put_number(digits, negative ? -value : value, conversion == 'x' ? 16 : 10, 1);
    put(line, negative ? "-" : "");
    put(line, digits);
}

enum severity {
    WARNING,
    FAILURE,
    SECONDARY_FAILURE
};

/* The first message stays. Other threads wait for it, or they could end the process while it is written. */
static void record_failure(const struct line *line, enum severity severity)
{
    static struct freestanding_lock lock;
    freestanding_lock(&lock);
    if (!*record->text) {
        record->is_secondary = severity == SECONDARY_FAILURE;
        memcpy(record->text, line->text, line->length);
    }
    freestanding_unlock(&lock);
}

static void write_line(enum severity severity, const char *format, va_list arguments)
{
    struct line line = {0};
    _Static_assert(sizeof line.text <= sizeof record->text, "a line fits");
    bool recorded = severity != WARNING && record && record_process == ARCH_SYSCALL(SYS_getpid);
    put(&line, recorded ? "" : "openpop: ");
    for (; *format; format++) {
        if (*format != '%') {
            put(&line, (char[]){*format, 0});
            continue;
        }
        bool wide = format[1] == 'l';
        format += wide ? 2 : 1;
        if (*format == 's')
            put(&line, va_arg(arguments, const char *));
        else if (wide)
            put_number(&line, va_arg(arguments, unsigned long), *format);
        else
            put_number(&line, *format == 'd' ? (uint64_t)va_arg(arguments, int) : va_arg(arguments, unsigned),
                       *format);
    }
    line.text[line.length] = '\n';
    if (recorded)
        record_failure(&line, severity);
    else
        ARCH_SYSCALL(SYS_write, 2, line.text, line.length + 1);
}

__attribute__((format(printf, 2, 3))) static void print(enum severity severity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(severity, format, arguments);
    va_end(arguments);
}

static _Noreturn void fail(void)
{
    for (;;)
        ARCH_SYSCALL(SYS_exit_group, exit_status);
}

void freestanding_start(unsigned node, int failure_status)
{
    own_node = node;
    exit_status = failure_status;
}

void freestanding_record_failures(int descriptor, size_t offset)
{
    record = (void *)freestanding_check(ARCH_SYSCALL(SYS_mmap, freestanding_map(sizeof *record),
                                                     sizeof *record, PROT_READ | PROT_WRITE,
                                                     MAP_SHARED | MAP_FIXED, descriptor, offset),
                                        "map the job's description");
    record_process = ARCH_SYSCALL(SYS_getpid);
}

void freestanding_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(WARNING, format, arguments);
    va_end(arguments);
}

void freestanding_report_failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(FAILURE, format, arguments);
    va_end(arguments);
}

void freestanding_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(FAILURE, format, arguments);
    va_end(arguments);
    fail();
}

void freestanding_fatal_lost_node(unsigned node)
{
    print(SECONDARY_FAILURE, "node %u has lost its connection to node %u; ending the job", own_node, node);
    fail();
}

static _Noreturn void run_out_of_memory(const char *action)
{
    struct rlimit space = {.rlim_cur = RLIM_INFINITY};
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_AS, NULL, &space);
    if (space.rlim_cur != RLIM_INFINITY)
        freestanding_fatal("node %u cannot %s: out of memory, with 'ulimit -v' at %lu MiB", own_node, action,
                           space.rlim_cur >> 20);
    freestanding_fatal("node %u cannot %s: out of memory", own_node, action);
}

long freestanding_check(long result, const char *action)
{
    if (result == -ENOMEM)
        run_out_of_memory(action);
    if (arch_syscall_failed(result))
        freestanding_fatal("node %u cannot %s: error %ld (see errno(3))", own_node, action, -result);
    return result;
}

bool freestanding_map_at(uintptr_t address, size_t size)
{
    return ARCH_SYSCALL(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
                        0) == (long)address;
}

uintptr_t freestanding_reserve(size_t size)
{
    size = BASE_ROUND_UP(size, MAP_UNIT);
    uintptr_t address = atomic_fetch_add_explicit(&next_address, size, memory_order_relaxed);
    if (address + size > FREESTANDING_THREADS)
        freestanding_check(-ENOMEM, "map its own tables");
    return address;
}

void *freestanding_map(size_t size)
{
    uintptr_t address = freestanding_reserve(size);
    if (!freestanding_map_at(address, BASE_ROUND_UP(size, MAP_UNIT)))
        freestanding_check(-ENOMEM, "map its own tables");
    return (void *)address;
}

void freestanding_unmap(void *block, size_t size)
{
    ARCH_SYSCALL(SYS_munmap, block, BASE_ROUND_UP(size, MAP_UNIT));
}

void *freestanding_grow(void *block, size_t size, size_t new_size)
{
    void *larger = freestanding_map(new_size);
    if (block) {
        memcpy(larger, block, size);
        freestanding_unmap(block, size);
    }
    return larger;
}

unsigned freestanding_cpu_count(void)
{
    uint64_t mask[JOB_MAX_CPUS / 64] = {0};
    ARCH_SYSCALL(SYS_sched_getaffinity, 0, sizeof mask, mask);
    unsigned count = 0;
    for (unsigned cpu = 0; cpu < JOB_MAX_CPUS; cpu++)
        count += mask[cpu / 64] >> cpu % 64 & 1;
    return count ? count : 1;
}

uintptr_t freestanding_own_start(void)
{
    return (uintptr_t)&own_header;
}

uintptr_t freestanding_own_end(void)
{
    const Elf64_Phdr *segments = (const void *)(freestanding_own_start() + own_header.e_phoff);
    uintptr_t size = 0;
    for (size_t i = 0; i < own_header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            size = BASE_MAX(size, segments[i].p_vaddr + segments[i].p_memsz);
    return freestanding_own_start() + size;
}

void freestanding_plan_descriptors(unsigned count)
{
    kept_planned = count;
}

struct freestanding_descriptors freestanding_kept_range(void)
{
    struct rlimit limit = {0};
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    int end = (int)BASE_MIN(limit.rlim_max, KEPT_END);
    return (struct freestanding_descriptors){BASE_MAX(end - (int)kept_planned - FREESTANDING_KEPT_BASE, 3),
                                             end};
}

int freestanding_keep(int descriptor)
{
    struct rlimit limit = {0};
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    /* The program cannot reach descriptors above its soft limit, so that is raised for a moment. */
    int lowest = freestanding_kept_range().first;
    if (descriptor < lowest) {
        ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, (&(struct rlimit){limit.rlim_max, limit.rlim_max}),
                     NULL);
        long moved =
            freestanding_check(ARCH_SYSCALL(SYS_fcntl, descriptor, F_DUPFD, lowest), "keep a descriptor");
        ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
        ARCH_SYSCALL(SYS_close, descriptor);
        descriptor = (int)moved;
    }
    freestanding_check(ARCH_SYSCALL(SYS_fcntl, descriptor, F_SETFD, FD_CLOEXEC), "keep a descriptor");
    if (kept_count == FREESTANDING_KEPT_MAX)
        freestanding_check(-EMFILE, "keep a descriptor");
    kept[kept_count++] = descriptor;
    if (lowest_kept < 0 || descriptor < lowest_kept)
        lowest_kept = descriptor;
    return descriptor;
}

int freestanding_next_kept(unsigned from)
{
    /* Most of the program's calls ask this, and a large job keeps a thousand. */
    if (lowest_kept < 0 || from <= (unsigned)lowest_kept)
        return lowest_kept;
    int found = -1;
    for (unsigned i = 0; i < kept_count; i++)
        if ((unsigned)kept[i] >= from && (found < 0 || kept[i] < found))
            found = kept[i];
    return found;
}

/* Each acquire here pairs with the release in freestanding_unlock. */
bool freestanding_try_lock(struct freestanding_lock *lock)
{
    uint32_t expected = 0;
    return atomic_load_explicit(&lock->state, memory_order_relaxed) == 0 &&
           atomic_compare_exchange_strong_explicit(&lock->state, &expected, 1, memory_order_acquire,
                                                   memory_order_relaxed);
}

void freestanding_lock(struct freestanding_lock *lock)
{
    for (int spin = 0; spin < LOCK_SPINS; spin++) {
        if (freestanding_try_lock(lock))
            return;
        arch_cpu_relax();
    }
    while (atomic_exchange_explicit(&lock->state, 2, memory_order_acquire) != 0)
        ARCH_SYSCALL(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, 2);
}

void freestanding_unlock(struct freestanding_lock *lock)
{
    if (atomic_exchange_explicit(&lock->state, 0, memory_order_release) == 2)
        ARCH_SYSCALL(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}
