#include "node/linux/maps.h"

#include "common/arch/raw.h"

#include <fcntl.h>
#include <sys/mman.h>

/* Enough for all before a file's name, which we do not need. */
enum {
    LINE_KEPT = 128
};

static uintptr_t read_hex(const char **text)
{
    uintptr_t value = 0;
    for (;; ++*text) {
        char digit = **text;
        if (digit >= '0' && digit <= '9')
            value = value * 16 + (uintptr_t)(digit - '0');
        else if (digit >= 'a' && digit <= 'f')
            value = value * 16 + (uintptr_t)(digit - 'a' + 10);
        else
            return value;
    }
}

static const char *next_field(const char *text)
{
    while (*text && *text != ' ')
        text++;
    while (*text == ' ')
        text++;
    return text;
}

static bool begins_with(const char *text, const char *start)
{
    while (*start && *text == *start)
        text++, start++;
    return !*start;
}

static enum linux_mapping_source source_named(const char *name)
{
    if (!*name || begins_with(name, "[heap]") || begins_with(name, "[anon:"))
        return LINUX_MAPPING_ANONYMOUS;
    if (begins_with(name, "[stack]"))
        return LINUX_MAPPING_STACK;
    if (begins_with(name, "[vdso]"))
        return LINUX_MAPPING_VDSO;
    return *name == '[' ? LINUX_MAPPING_OTHER : LINUX_MAPPING_FILE;
}

/* start-end rwxp offset device inode name */
static struct linux_mapping parse_line(const char *text)
{
    struct linux_mapping mapping = {.start = read_hex(&text)};
    text++;
    mapping.end = read_hex(&text);
    const char *flags = next_field(text);
    mapping.protection = (flags[0] == 'r' ? PROT_READ : 0) | (flags[1] == 'w' ? PROT_WRITE : 0) |
                         (flags[2] == 'x' ? PROT_EXEC : 0);
    const char *name = next_field(next_field(next_field(next_field(flags))));
    mapping.source = flags[3] == 'p' ? source_named(name) : LINUX_MAPPING_OTHER;
    return mapping;
}

long linux_maps_read(struct linux_mapping *mappings, size_t capacity)
{
    long file = ARCH_RAW(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return file;
    char block[4096] = {0}, line[LINE_KEPT] = {0};
    size_t count = 0, length = 0;
    long got;
    while ((got = ARCH_RAW(SYS_read, file, block, sizeof block)) > 0) {
        for (long i = 0; i < got; i++) {
            if (block[i] != '\n') {
                if (length < sizeof line - 1)
                    line[length++] = block[i];
                continue;
            }
            line[length] = '\0';
            if (count < capacity)
                mappings[count] = parse_line(line);
            count++;
            length = 0;
        }
    }
    ARCH_RAW(SYS_close, file);
    return got < 0 ? got : (long)count;
}

bool linux_maps_can_read(uintptr_t address)
{
    /* The kernel reads the set before it refuses the operation. */
    uintptr_t set = address - address % sizeof(uint64_t);
    return set && ARCH_RAW(SYS_rt_sigprocmask, -1, set, NULL, sizeof(uint64_t)) != -EFAULT;
}

bool linux_maps_covers(uintptr_t start, uintptr_t end)
{
    return ARCH_RAW(SYS_msync, start, end - start, MS_ASYNC) == 0;
}

long linux_maps_own_pages(int pagemap, uint64_t first, size_t count, bool of_file, bool own[LINUX_MAPS_BATCH])
{
    /* Documentation/admin-guide/mm/pagemap.rst */
    const uint64_t present = UINT64_C(1) << 63, swapped = UINT64_C(1) << 62, file = UINT64_C(1) << 61;
    uint64_t entries[LINUX_MAPS_BATCH] = {0};
    long got = ARCH_RAW(SYS_pread64, pagemap, entries, count * sizeof *entries, first * sizeof *entries);
    if (got != (long)(count * sizeof *entries))
        return got < 0 ? got : -EIO;
    /* The huge zero page may count as a file's too. */
    for (size_t i = 0; i < count; i++)
        own[i] = (entries[i] & (present | swapped)) && !(of_file && (entries[i] & file));
    return 0;
}
