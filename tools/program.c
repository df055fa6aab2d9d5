#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "command.h"

#define DEFAULT_PATH "/bin:/usr/bin"

/* This command's own ELF header, by the name that the linker gives it. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static const struct program_obstacle script = {
    "it is a script (put 'openpop run' inside it, before the OpenMP program)",
    "Check the program that it starts instead."};
static const struct program_obstacle foreign = {"it is not an ELF program for this architecture",
                                                "Build it for this machine."};
static const struct program_obstacle privileged = {
    "it is setuid, setgid or has capabilities, so the loader preloads nothing",
    "Run a copy that has no such privileges."};
static const struct program_obstacle self_contained = {
    "it is statically linked", "Link it again without -static, so that its OpenMP runtime can be replaced."};
static const struct program_obstacle unreadable = {"its file cannot be read",
                                                   "Give yourself leave to read it."};

static int status_for(int cause)
{
    return cause == ENOENT ? COMMAND_NOT_FOUND : COMMAND_CANNOT_RUN;
}

/* Returns 0 or an errno. */
static int check_executable(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return errno;
    if (!S_ISREG(file.st_mode))
        return S_ISDIR(file.st_mode) ? EISDIR : EACCES;
    return eaccess(path, X_OK) == 0 ? 0 : errno;
}

/* Returns 0 and sets `found`, or returns an errno. */
static int search_path(const char *name, char **found)
{
    const char *path = getenv("PATH");
    char *folders = base_copy_string(path ? path : DEFAULT_PATH);
    int cause = ENOENT;
    for (char *rest = folders; rest && cause;) {
        const char *folder = strsep(&rest, ":");
        char *candidate = command_format("%s/%s", *folder ? folder : ".", name);
        int verdict = check_executable(candidate);
        /* EACCES may also come from a folder that is closed to us. */
        if (verdict == 0 || (verdict == EACCES && access(candidate, F_OK) == 0))
            cause = verdict;
        if (verdict == 0)
            *found = candidate;
        else
            free(candidate);
    }
    free(folders);
    return cause;
}

struct program program_find(char **argv)
{
    struct program program = {argv[0], argv};
    bool is_path = strchr(argv[0], '/');
    int cause = is_path ? check_executable(argv[0]) : search_path(argv[0], &program.path);
    if (!cause)
        return program;
    if (is_path || cause != ENOENT)
        base_warn("cannot run '%s': %s", argv[0], strerror(cause));
    else if (check_executable(argv[0]) == 0)
        base_warn("cannot find '%s' in PATH: for the one in this folder, use './%s'", argv[0], argv[0]);
    else
        base_warn("cannot find '%s' in PATH", argv[0]);
    exit(status_for(cause));
}

char *program_path(const char *name)
{
    char *found = NULL;
    if (!strchr(name, '/'))
        search_path(name, &found);
    else if (check_executable(name) == 0)
        found = base_copy_string(name);
    return found;
}

static bool has_loader(int fd, const ElfW(Ehdr) * header)
{
    for (unsigned i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t offset = (off_t)(header->e_phoff + i * sizeof segment);
        if (pread(fd, &segment, sizeof segment, offset) == sizeof segment && segment.p_type == PT_INTERP)
            return true;
    }
    return false;
}

static const struct program_obstacle *obstacle_in(int fd)
{
    struct stat file;
    ElfW(Ehdr) header = {0};
    ssize_t size = pread(fd, &header, sizeof header, 0);
    if (memcmp(header.e_ident, "#!", 2) == 0)
        return &script;
    if (size != sizeof header || memcmp(header.e_ident, own_header.e_ident, EI_VERSION) != 0 ||
        header.e_machine != own_header.e_machine)
        return &foreign;
    if ((fstat(fd, &file) == 0 && (file.st_mode & (S_ISUID | S_ISGID))) ||
        fgetxattr(fd, "security.capability", NULL, 0) > 0)
        return &privileged;
    return has_loader(fd, &header) ? NULL : &self_contained;
}

const struct program_obstacle *program_obstacle(const struct program *program)
{
    int fd = open(program->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return &unreadable;
    const struct program_obstacle *obstacle = obstacle_in(fd);
    close(fd);
    return obstacle;
}

void program_exec(const struct program *program, bool quiet)
{
    /* Unlike execv, this hands a script without "#!" to the shell. */
    execvp(program->path, program->argv);
    int cause = errno;
    if (!quiet)
        base_warn("cannot run '%s': %s", program->argv[0],
                  cause == ENOENT ? "its interpreter is missing" : strerror(cause));
    _exit(status_for(cause));
}
