#include "node/linux/maps.h"

#include "common/arch/syscall.h"
#include "common/freestanding/text.h"

#include <fcntl.h>
#include <sys/mman.h>

/* Of a line of /proc/self/maps. Only the start of the name is needed. */
enum {
    LINE_KEPT = 128
};

static enum linux_mapping_source source_named(const char *name)
{
    if (!*name || freestanding_text_after(name, "[heap]") || freestanding_text_after(name, "[anon:"))
        return LINUX_MAPPING_ANONYMOUS;
    if (freestanding_text_after(name, "[stack]"))
        return LINUX_MAPPING_STACK;
    if (freestanding_text_after(name, "[vdso]"))
        return LINUX_MAPPING_VDSO;
    return *name == '[' ? LINUX_MAPPING_OTHER : LINUX_MAPPING_FILE;
}

/* start-end rwxp offset device inode name */
static struct linux_mapping parse_line(const char *text)
{
    struct linux_mapping mapping = {.start = freestanding_text_number(&text, 16)};
    text++;
    mapping.end = freestanding_text_number(&text, 16);
    const char *flags = freestanding_text_skip(text, 1);
    mapping.protection = (flags[0] == 'r' ? PROT_READ : 0) | (flags[1] == 'w' ? PROT_WRITE : 0) |
                         (flags[2] == 'x' ? PROT_EXEC : 0);
    const char *name = freestanding_text_skip(flags, 4);
    mapping.source = flags[3] == 'p' ? source_named(name) : LINUX_MAPPING_OTHER;
    return mapping;
}

long linux_maps_read(struct linux_mapping *mappings, size_t capacity)
{
    long file = ARCH_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return file;
    char block[4096] = {0}, line[LINE_KEPT] = {0};
    size_t count = 0, length = 0;
    long got;
    while ((got = ARCH_SYSCALL(SYS_read, file, block, sizeof block)) > 0) {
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
    ARCH_SYSCALL(SYS_close, file);
    return got < 0 ? got : (long)count;
}

bool linux_maps_can_read(uintptr_t address)
{
    /* rt_sigprocmask reads the signal set before it refuses the invalid operation. */
    uintptr_t set = address - address % sizeof(uint64_t);
    return set && ARCH_SYSCALL(SYS_rt_sigprocmask, -1, set, NULL, sizeof(uint64_t)) != -EFAULT;
}

bool linux_maps_covers(uintptr_t start, uintptr_t end)
{
    return ARCH_SYSCALL(SYS_msync, start, end - start, MS_ASYNC) == 0;
}

long linux_maps_own_pages(int pagemap, uint64_t first, size_t count, bool of_file, bool own[LINUX_MAPS_BATCH])
{
    /* Documentation/admin-guide/mm/pagemap.rst */
    const uint64_t present = UINT64_C(1) << 63, swapped = UINT64_C(1) << 62, file = UINT64_C(1) << 61;
    uint64_t entries[LINUX_MAPS_BATCH] = {0};
    long got = ARCH_SYSCALL(SYS_pread64, pagemap, entries, count * sizeof *entries, first * sizeof *entries);
    if (got != (long)(count * sizeof *entries))
        return got < 0 ? got : -EIO;
    /* The huge zero page may count as a file's too. */
    for (size_t i = 0; i < count; i++)
        own[i] = (entries[i] & (present | swapped)) && !(of_file && (entries[i] & file));
    return 0;
}
