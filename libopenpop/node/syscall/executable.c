#include "node/syscall/executable.h"

#include "common/arch/context.h"
#include "common/freestanding/text.h"
#include "node/syscall/descriptors.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

/* Linux's limits on "#!": execve(2). */
enum {
    LINE_SIZE = 256,
    MOST_SCRIPTS = 4
};

union head {
    Elf64_Ehdr elf;
    char line[LINE_SIZE];
};

static bool may_execute(const char *path)
{
    struct stat file = {0};
    if (ARCH_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &file, 0) != 0 || !S_ISREG(file.st_mode) ||
        ARCH_SYSCALL(SYS_faccessat2, AT_FDCWD, path, X_OK, AT_EACCESS) != 0)
        return false;
    /* Since Linux 6.8 exec opens the file before it reads the arguments, which shows ETXTBSY too. */
    return ARCH_SYSCALL(SYS_execve, path, -1, NULL) == -EFAULT;
}

static bool is_loadable(long file, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != ARCH_ELF_MACHINE ||
        !header->e_phnum || (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
        header->e_phentsize != sizeof(Elf64_Phdr))
        return false;
    for (unsigned i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        char loader[PATH_MAX] = "";
        if (ARCH_SYSCALL(SYS_pread64, file, &segment, sizeof segment, header->e_phoff + i * sizeof segment) !=
            sizeof segment)
            return false;
        if (segment.p_type == PT_INTERP && (ARCH_SYSCALL(SYS_pread64, file, loader, sizeof loader - 1,
                                                         segment.p_offset) < (long)segment.p_filesz ||
                                            !may_execute(loader)))
            return false;
    }
    return true;
}

/* NULL if the line names none. */
static const char *interpreter_in(char line[LINE_SIZE])
{
    char *start = line + 2, *limit = line + LINE_SIZE;
    while (start < limit && (*start == ' ' || *start == '\t'))
        start++;
    char *end = start;
    while (end < limit && *end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    if (end == start || end == limit)
        return NULL;
    *end = '\0';
    return start;
}

static bool will_start(const char *path, unsigned scripts_left)
{
    union head heads[MOST_SCRIPTS + 1] = {0};
    for (union head *head = heads; path && may_execute(path); head++) {
        long file = ARCH_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        if (file < 0)
            return false;
        ARCH_SYSCALL(SYS_read, file, head, sizeof *head);
        const unsigned char *magic = head->elf.e_ident;
        bool loadable = magic[0] == ELFMAG0 && magic[1] == ELFMAG1 && magic[2] == ELFMAG2 &&
                        magic[3] == ELFMAG3 && is_loadable(file, &head->elf);
        ARCH_SYSCALL(SYS_close, file);
        if (magic[0] != '#' || magic[1] != '!' || scripts_left-- == 0)
            return loadable;
        path = interpreter_in(head->line);
    }
    return false;
}

static bool find_by_descriptor(int descriptor, char found[PATH_MAX])
{
    syscall_descriptors_path(descriptor, found, PATH_MAX);
    struct stat named = {0}, opened = {0};
    /* Scripts are excluded, since they would be given another name than after the real call. */
    return ARCH_SYSCALL(SYS_newfstatat, AT_FDCWD, found, &named, 0) == 0 &&
           ARCH_SYSCALL(SYS_fstat, descriptor, &opened) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino && will_start(found, 0);
}

/* False for a path through a magic link, such as /proc/self/exe or /dev/fd/3. */
static bool outlives_exec(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    long file = ARCH_SYSCALL(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    if (file >= 0)
        ARCH_SYSCALL(SYS_close, file);
    return file != -ELOOP;
}

bool syscall_executable_find(int folder, const char *path, int flags, char found[PATH_MAX])
{
    if (flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
        return false;
    if (!*path)
        return flags & AT_EMPTY_PATH && folder >= 0 && find_by_descriptor(folder, found);
    bool follows = !(flags & AT_SYMLINK_NOFOLLOW);
    if (follows && (folder == AT_FDCWD || *path == '/') && outlives_exec(path)) {
        if (!will_start(path, MOST_SCRIPTS))
            return false;
        freestanding_text_put(found, path);
        return true;
    }
    long file = ARCH_SYSCALL(SYS_openat, folder, path, O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
    if (file < 0)
        return false;
    struct stat status = {0};
    bool is_found = ARCH_SYSCALL(SYS_fstat, file, &status) == 0 && S_ISREG(status.st_mode) &&
                    find_by_descriptor((int)file, found);
    ARCH_SYSCALL(SYS_close, file);
    return is_found;
}
