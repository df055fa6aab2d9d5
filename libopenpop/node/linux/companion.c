#include "node/linux/companion.h"

#include "common/arch/context.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "common/freestanding/text.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <string.h>
#include <sys/resource.h>

#define STACK_SIZE (1 << 20)
#define PAGE 4096
#define MOST_SEGMENTS 32
/* The arguments, the environment and the auxiliary vector. */
#define START_WORDS 256

static uintptr_t memory_start;
static uintptr_t thread_pointers[JOB_MAX_SHARDS];
static unsigned thread_count;
static bool has_pointer_instructions;

/* What the process had before. */
static uintptr_t own_thread_pointer;
static struct arch_action own_action;
static uint64_t own_mask;
static struct rlimit own_limit;
static bool *was_free; /* by descriptor */

static void *way_back[5];
static bool is_starting;
static const void *offered;

/* ---- Descriptors ---- */

/* The libraries remember their descriptors, so those cannot be moved later. With every lower number taken,
 * they are opened where they can stay. */
static void take_low_descriptors(void)
{
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &own_limit);
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, (&(struct rlimit){own_limit.rlim_max, own_limit.rlim_max}),
                 NULL);
    struct freestanding_descriptors kept = freestanding_kept_range();
    was_free = freestanding_map((size_t)kept.end);
    for (int number = 0; number < kept.end; number++)
        was_free[number] = ARCH_SYSCALL(SYS_fcntl, number, F_GETFD) < 0;
    long filler = freestanding_check(ARCH_SYSCALL(SYS_eventfd2, 0, O_CLOEXEC), "keep a descriptor");
    for (int number = 0; number < kept.first; number++)
        if (was_free[number] && number != filler)
            ARCH_SYSCALL(SYS_dup3, filler, number, O_CLOEXEC);
}

static void settle_descriptors(bool keep)
{
    struct freestanding_descriptors kept = freestanding_kept_range();
    for (int number = 0; number < kept.end; number++) {
        if (was_free[number] && (!keep || number < kept.first))
            ARCH_SYSCALL(SYS_close, number);
        else if (was_free[number] && ARCH_SYSCALL(SYS_fcntl, number, F_GETFD) >= 0)
            freestanding_keep(number);
    }
    freestanding_unmap(was_free, (size_t)kept.end);
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, &own_limit, NULL);
}

/* ---- Its system calls ---- */

static long map_in_own_range(const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    size_t size = (size_t)arguments[1];
    long address = arguments[3] & MAP_FIXED ? arguments[0] : (long)freestanding_reserve(size);
    long flags = arguments[3] & MAP_FIXED ? arguments[3] : arguments[3] | MAP_FIXED_NOREPLACE;
    return ARCH_SYSCALL(SYS_mmap, address, size, arguments[2], flags, arguments[4], arguments[5]);
}

static long pretend_to_clone(const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    if (!is_starting || thread_count == JOB_MAX_SHARDS)
        return -EAGAIN;
    thread_pointers[thread_count++] = (uintptr_t)arguments[ARCH_CLONE_TLS];
    /* libc's locks take an id of 0 for no owner. */
    return *(int *)arguments[2] = (int)ARCH_SYSCALL(SYS_getpid);
}

/* The process's heap, signals and thread belong to the user's program. */
static long emulate(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    switch (number) {
    case SYS_mmap:
        return map_in_own_range(arguments);
    case SYS_mremap:
        if (!(arguments[3] & MREMAP_FIXED))
            return -ENOMEM;
        break;
    case SYS_clone:
        return pretend_to_clone(arguments);
    case SYS_set_tid_address:
        return ARCH_SYSCALL(SYS_getpid);
    case SYS_brk:
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_set_robust_list:
        return 0;
    case SYS_clone3:
    case SYS_rseq:
    case SYS_shmat:
    case SYS_vfork:
        return -ENOSYS;
    default:
        break;
    }
    return ARCH_SYSCALL(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                        arguments[5]);
}

static void on_call(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    long arguments[ARCH_SYSCALL_ARGUMENTS];
    if (info->si_code <= 0)
        return;
    long number = arch_context_call(context, arguments);
    if (is_starting && (number == ARCH_TRAP_NUMBER || number == SYS_exit_group)) {
        offered = number == ARCH_TRAP_NUMBER ? (const void *)arguments[0] : NULL;
        __builtin_longjmp(way_back, 1);
    }
    arch_context_set_result(context, emulate(number, arguments));
}

static bool intercept_calls(void)
{
    struct arch_action action = {.handler = (uintptr_t)on_call,
                                 .flags = SA_SIGINFO | SA_NODEFER | ARCH_SA_RESTORER,
                                 .restorer = (uintptr_t)arch_sigreturn};
    ARCH_SYSCALL(SYS_rt_sigaction, SIGSYS, &action, &own_action, sizeof own_mask);
    ARCH_SYSCALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){ARCH_SIGNAL_BIT(SIGSYS)}, &own_mask,
                 sizeof own_mask);
    return ARCH_SYSCALL(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, arch_syscall_begin,
                        arch_syscall_end - arch_syscall_begin, NULL) == 0;
}

/* ---- What execve would do ---- */

static bool map_segment(long file, uintptr_t base, const Elf64_Phdr *segment)
{
    uintptr_t start = base + segment->p_vaddr, end = start + segment->p_filesz, lead = start % PAGE;
    int protection =
        PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (arch_syscall_failed(ARCH_SYSCALL(SYS_mmap, start - lead, end - start + lead, protection,
                                         MAP_PRIVATE | MAP_FIXED, file, segment->p_offset - lead)))
        return false;
    if (segment->p_memsz > segment->p_filesz && (protection & PROT_WRITE))
        memset((void *)end, 0, BASE_ROUND_UP(end, PAGE) - end);
    return true;
}

/* Returns where its ELF header lies, or NULL. */
static const Elf64_Ehdr *map_loader(long file)
{
    Elf64_Ehdr header = {0};
    Elf64_Phdr segments[MOST_SEGMENTS] = {0};
    if (ARCH_SYSCALL(SYS_pread64, file, &header, sizeof header, 0) != sizeof header ||
        header.e_type != ET_DYN || header.e_phnum > MOST_SEGMENTS ||
        ARCH_SYSCALL(SYS_pread64, file, segments, sizeof segments, header.e_phoff) != sizeof segments)
        return NULL;
    size_t size = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++)
        size = BASE_MAX(size, segment->p_type == PT_LOAD ? segment->p_vaddr + segment->p_memsz : 0);
    const Elf64_Ehdr *base = freestanding_map(size);
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++)
        if (segment->p_type == PT_LOAD && !map_segment(file, (uintptr_t)base, segment))
            return NULL;
    return base;
}

/* The process's own, but for the loader as the program. The vDSO is left out, as the job replaces it. */
static bool write_auxiliary_vector(Elf64_auxv_t *vector, size_t room, const Elf64_Ehdr *loader)
{
    long file = ARCH_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/auxv", O_RDONLY | O_CLOEXEC);
    long size = ARCH_SYSCALL(SYS_read, file, vector, room - sizeof *vector);
    ARCH_SYSCALL(SYS_close, file);
    for (Elf64_auxv_t *entry = vector; entry->a_type != AT_NULL; entry++) {
        if (entry->a_type == AT_PHDR)
            entry->a_un.a_val = (uintptr_t)loader + loader->e_phoff;
        else if (entry->a_type == AT_PHNUM)
            entry->a_un.a_val = loader->e_phnum;
        else if (entry->a_type == AT_ENTRY)
            entry->a_un.a_val = (uintptr_t)loader + loader->e_entry;
        else if (entry->a_type == AT_BASE)
            entry->a_un.a_val = 0;
        else if (entry->a_type == AT_SYSINFO_EHDR)
            entry->a_type = AT_IGNORE;
        else if (entry->a_type == AT_HWCAP2)
            has_pointer_instructions = entry->a_un.a_val & ARCH_HWCAP2_THREAD_POINTER;
    }
    return size > 0;
}

/* Returns when the companion has offered its functions, or has given up. */
__attribute__((noinline)) static void run(uintptr_t entry, void *stack)
{
    is_starting = true;
    if (__builtin_setjmp(way_back) == 0)
        arch_start_program(entry, stack);
    is_starting = false;
}

const void *linux_companion_start(const char *loader, const char *program, char **environment)
{
    take_low_descriptors();
    memory_start = freestanding_reserve(0);
    own_thread_pointer = arch_thread_pointer();
    long file = ARCH_SYSCALL(SYS_openat, AT_FDCWD, loader, O_RDONLY | O_CLOEXEC);
    const Elf64_Ehdr *header = map_loader(file);
    ARCH_SYSCALL(SYS_close, file);
    if (!intercept_calls() || !header)
        return NULL;

    const char **stack = (const char **)((char *)freestanding_map(STACK_SIZE) + STACK_SIZE) - START_WORDS;
    const char **word = stack;
    *word++ = (const char *)2;
    *word++ = loader;
    *word++ = program;
    *word++ = NULL;
    /* Or the loader would run again later, on several threads. */
    *word++ = "LD_BIND_NOW=1";
    while (*environment && !freestanding_text_after(*environment, "LD_LIBRARY_PATH="))
        environment++;
    if (*environment)
        *word++ = *environment;
    *word++ = NULL;
    if (write_auxiliary_vector((void *)word, (size_t)(stack + START_WORDS - word) * sizeof *word, header))
        run((uintptr_t)header + header->e_entry, stack);
    return thread_count == JOB_MAX_SHARDS ? offered : NULL;
}

void linux_companion_settle(bool keep)
{
    arch_set_thread_pointer(own_thread_pointer);
    ARCH_SYSCALL(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
    ARCH_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &own_mask, NULL, sizeof own_mask);
    ARCH_SYSCALL(SYS_rt_sigaction, SIGSYS, &own_action, NULL, sizeof own_mask);
    size_t size = freestanding_reserve(0) - memory_start;
    /* After a fork, copy-on-write could take a page from under the device. The call reports the range's
     * holes, but applies to all the rest. */
    if (keep)
        ARCH_SYSCALL(SYS_madvise, memory_start, size, MADV_DONTFORK);
    else
        freestanding_unmap((void *)memory_start, size);
    settle_descriptors(keep);
}

static uintptr_t exchange_thread_pointer(uintptr_t pointer)
{
    if (has_pointer_instructions)
        return arch_exchange_thread_pointer(pointer);
    uintptr_t before = arch_thread_pointer();
    arch_set_thread_pointer(pointer);
    return before;
}

uintptr_t linux_companion_enter(unsigned channel)
{
    return exchange_thread_pointer(thread_pointers[channel]);
}

void linux_companion_leave(uintptr_t entered)
{
    exchange_thread_pointer(entered);
}
