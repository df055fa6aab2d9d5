#include "common/freestanding/freestanding.h"

#include "common/arch/cpu.h"
#include "common/arch/raw.h"
#include "common/base/compiler.h"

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
static int failure = 1;
static _Atomic uintptr_t next_address = FREESTANDING_MEMORY;
static int kept[FREESTANDING_KEPT_MAX];
static unsigned kept_count;
static struct freestanding_words *words;
static long words_process; /* a child of vfork has our memory, and a life of its own */

struct line {
    size_t length;
    char text[512];
};

static void put(struct line *line, char character)
{
    if (line->length < sizeof line->text - 1)
        line->text[line->length++] = character;
}

static void put_text(struct line *line, const char *text)
{
    while (*text)
        put(line, *text++);
}

static void put_number(struct line *line, uint64_t value, unsigned base)
{
    char digits[24];
    unsigned count = 0;
    do {
        digits[count++] = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    while (count)
        put(line, digits[--count]);
}

static void put_signed(struct line *line, long value)
{
    if (value < 0)
        put(line, '-');
    put_number(line, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
}

enum voice {
    WARNING,
    LAST_WORDS,
    SECOND_HAND
};

/* The first stand. Later ones wait, or their thread could end the process in the middle of those. */
static void leave_words(const char *text, size_t length, enum voice voice)
{
    static struct freestanding_lock lock;
    freestanding_lock(&lock);
    if (!*words->text) {
        words->second_hand = voice == SECOND_HAND;
        memcpy(words->text, text, length);
    }
    freestanding_unlock(&lock);
}

static void write_line(enum voice voice, const char *format, va_list arguments)
{
    struct line line = {0};
    _Static_assert(sizeof line.text <= sizeof words->text, "a line fits");
    bool diverted = voice != WARNING && words && words_process == ARCH_RAW(SYS_getpid);
    put_text(&line, diverted ? "" : "openpop: ");
    for (; *format; format++) {
        if (*format != '%') {
            put(&line, *format);
            continue;
        }
        bool wide = format[1] == 'l';
        format += wide ? 2 : 1;
        if (*format == 's')
            put_text(&line, va_arg(arguments, const char *));
        else if (*format == 'd')
            put_signed(&line, wide ? va_arg(arguments, long) : va_arg(arguments, int));
        else
            put_number(&line, wide ? va_arg(arguments, unsigned long) : va_arg(arguments, unsigned),
                       *format == 'x' ? 16 : 10);
    }
    line.text[line.length] = '\n';
    if (diverted)
        leave_words(line.text, line.length, voice);
    else
        ARCH_RAW(SYS_write, 2, line.text, line.length + 1);
}

__attribute__((format(printf, 2, 3))) static void say(enum voice voice, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(voice, format, arguments);
    va_end(arguments);
}

static _Noreturn void fail(void)
{
    for (;;)
        ARCH_RAW(SYS_exit_group, failure);
}

void freestanding_start(unsigned node, int failure_status)
{
    own_node = node;
    failure = failure_status;
}

void freestanding_divert(int descriptor, size_t offset)
{
    words = (void *)freestanding_check(ARCH_RAW(SYS_mmap, freestanding_map(sizeof *words), sizeof *words,
                                                PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor,
                                                offset),
                                       "map the job's description");
    words_process = ARCH_RAW(SYS_getpid);
}

void freestanding_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(WARNING, format, arguments);
    va_end(arguments);
}

void freestanding_explain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(LAST_WORDS, format, arguments);
    va_end(arguments);
}

void freestanding_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(LAST_WORDS, format, arguments);
    va_end(arguments);
    fail();
}

void freestanding_lose(unsigned node)
{
    say(SECOND_HAND, "node %u has lost its connection to node %u; ending the job", own_node, node);
    fail();
}

static _Noreturn void run_out_of_memory(const char *action)
{
    struct rlimit space = {.rlim_cur = RLIM_INFINITY};
    ARCH_RAW(SYS_prlimit64, 0, RLIMIT_AS, NULL, &space);
    if (space.rlim_cur != RLIM_INFINITY)
        freestanding_fatal("node %u cannot %s: out of memory, with 'ulimit -v' at %lu MiB", own_node, action,
                           space.rlim_cur >> 20);
    freestanding_fatal("node %u cannot %s: out of memory", own_node, action);
}

long freestanding_check(long result, const char *action)
{
    if (result == -ENOMEM)
        run_out_of_memory(action);
    if (arch_raw_failed(result))
        freestanding_fatal("node %u cannot %s: error %ld (see errno(3))", own_node, action, -result);
    return result;
}

bool freestanding_map_at(uintptr_t address, size_t size)
{
    return ARCH_RAW(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
                    0) == (long)address;
}

void *freestanding_map(size_t size)
{
    size = BASE_ROUND_UP(size, MAP_UNIT);
    uintptr_t address = atomic_fetch_add_explicit(&next_address, size, memory_order_relaxed);
    if (address + size > FREESTANDING_THREADS || !freestanding_map_at(address, size))
        freestanding_check(-ENOMEM, "map its own tables");
    return (void *)address;
}

void freestanding_unmap(void *block, size_t size)
{
    ARCH_RAW(SYS_munmap, block, BASE_ROUND_UP(size, MAP_UNIT));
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

int freestanding_keep(int descriptor)
{
    struct rlimit limit = {0};
    ARCH_RAW(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    /* Above the program's limit where that can be raised for a moment, since no call of its own reaches
     * there. */
    int lowest = BASE_MAX((int)BASE_MIN(limit.rlim_max, KEPT_END) - FREESTANDING_KEPT_MAX, 3);
    if (descriptor < lowest) {
        ARCH_RAW(SYS_prlimit64, 0, RLIMIT_NOFILE, (&(struct rlimit){limit.rlim_max, limit.rlim_max}), NULL);
        long moved =
            freestanding_check(ARCH_RAW(SYS_fcntl, descriptor, F_DUPFD, lowest), "keep a descriptor");
        ARCH_RAW(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
        ARCH_RAW(SYS_close, descriptor);
        descriptor = (int)moved;
    }
    freestanding_check(ARCH_RAW(SYS_fcntl, descriptor, F_SETFD, FD_CLOEXEC), "keep a descriptor");
    if (kept_count == FREESTANDING_KEPT_MAX)
        freestanding_check(-EMFILE, "keep a descriptor");
    kept[kept_count++] = descriptor;
    return descriptor;
}

int freestanding_next_kept(unsigned from)
{
    int found = -1;
    for (unsigned i = 0; i < kept_count; i++)
        if ((unsigned)kept[i] >= from && (found < 0 || kept[i] < found))
            found = kept[i];
    return found;
}

/* Each acquire here pairs with the release in freestanding_unlock. */
void freestanding_lock(struct freestanding_lock *lock)
{
    for (int spin = 0; spin < LOCK_SPINS; spin++) {
        uint32_t expected = 0;
        if (atomic_load_explicit(&lock->state, memory_order_relaxed) == 0 &&
            atomic_compare_exchange_weak_explicit(&lock->state, &expected, 1, memory_order_acquire,
                                                  memory_order_relaxed))
            return;
        arch_cpu_relax();
    }
    while (atomic_exchange_explicit(&lock->state, 2, memory_order_acquire) != 0)
        ARCH_RAW(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, 2);
}

void freestanding_unlock(struct freestanding_lock *lock)
{
    if (atomic_exchange_explicit(&lock->state, 0, memory_order_release) == 2)
        ARCH_RAW(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}
