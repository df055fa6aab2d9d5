#include "node/syscall/rejoin.h"

#include "common/arch/syscall.h"
#include "common/freestanding/freestanding.h"
#include "common/freestanding/text.h"

#include <fcntl.h>
#include <link.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The loader's list of what it has mapped. */
extern struct r_debug loaded __asm__("_r_debug") __attribute__((weak, visibility("default")));

static size_t count_of(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

/* Hides or restores the LD_ variables, which the loader would otherwise apply to `openpop rejoin` itself. */
static void swap_first_letters(char *const *environment, char from, char to)
{
    for (; environment && *environment; environment++) {
        char *entry = *environment;
        if (entry[0] == from && entry[1] == 'D' && entry[2] == '_')
            entry[0] = to;
    }
}

long syscall_rejoin(struct job_launch_process *process, const _Atomic uint32_t *interrupted, char *path,
                    char *const *words, char *const *environment)
{
    char *opening[] = {"openpop", "rejoin", process->supervisor, path};
    size_t word_count = count_of(words), variable_count = count_of(environment);
    /* There is room for an empty argv[0] if the program is given none, the library path, and two NULLs. */
    size_t size = sizeof opening + (word_count + variable_count + 4) * sizeof *words;
    char **new_words = freestanding_map(size), **end = new_words;
    for (size_t i = 0; i < sizeof opening / sizeof *opening; i++)
        *end++ = opening[i];
    for (size_t i = 0; i == 0 || i < word_count; i++)
        *end++ = word_count ? words[i] : "";
    char **new_environment = ++end;
    for (size_t i = 0; i < variable_count; i++)
        *end++ = environment[i];
    *end = *process->library_path ? process->library_path : NULL;

    swap_first_letters(environment, 'L', JOB_LAUNCH_HIDDEN_LETTER);
    long arguments[ARCH_SYSCALL_ARGUMENTS] = {(long)process->command, (long)new_words, (long)new_environment};
    long result = arch_syscall_unless(interrupted, SYS_execve, arguments);
    swap_first_letters(environment, JOB_LAUNCH_HIDDEN_LETTER, 'L');
    freestanding_unmap(new_words, size);
    return result;
}

static bool needs(const struct link_map *object, const char *start)
{
    uintptr_t names = 0;
    for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            names = entry->d_un.d_ptr;
    }
    /* The loader relocates the entry only where it can write. */
    names += names < object->l_addr ? object->l_addr : 0;
    for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_NEEDED && freestanding_text_after((char *)names + entry->d_un.d_val, start))
            return true;
    }
    return false;
}

static char *last_part(char *path)
{
    for (char *letter = path; *letter; letter++)
        path = *letter == '/' ? letter + 1 : path;
    return path;
}

static bool is_ours(const struct link_map *object)
{
    char *name = last_part(object->l_name);
    return freestanding_text_after(name, "libomp.so") || freestanding_text_after(name, "libopenpop");
}

/* Python is assumed to use OpenMP, since it loads its libraries later. An MPI program spans nodes by itself.
 */
static bool wants_nodes(char *program)
{
    bool has_openmp = freestanding_text_after(last_part(program), "python");
    for (const struct link_map *object = loaded.r_map; object; object = object->l_next) {
        if (needs(object, "libmpi"))
            return false;
        has_openmp |= !is_ours(object) && (needs(object, "libgomp") || needs(object, "libomp.") ||
                                           needs(object, "libiomp5") || needs(object, "libopenpop.so"));
    }
    return has_openmp;
}

static bool ask(const char *supervisor, const struct job_launch_call *call, struct job_launch_process *answer)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = 1;
    while (*supervisor && length < sizeof address.sun_path)
        address.sun_path[length++] = *supervisor++;
    long link = ARCH_SYSCALL(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* The answer names a command to execute, and anyone may take the name of a job that has ended. */
    struct ucred peer = {0};
    bool agreed =
        ARCH_SYSCALL(SYS_connect, link, &address, offsetof(struct sockaddr_un, sun_path) + length) == 0 &&
        ARCH_SYSCALL(SYS_getsockopt, link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.uid == ARCH_SYSCALL(SYS_geteuid) &&
        ARCH_SYSCALL(SYS_sendto, link, call, sizeof *call, MSG_NOSIGNAL) == sizeof *call &&
        ARCH_SYSCALL(SYS_recvfrom, link, answer, sizeof *answer, MSG_WAITALL) == sizeof *answer;
    ARCH_SYSCALL(SYS_close, link);
    return agreed;
}

void syscall_rejoin_as_child(const char *supervisor, char *const *words, char *const *environment)
{
    static const _Atomic uint32_t never;
    static struct job_launch_process process;
    struct job_launch_call call = {.reason = JOB_LAUNCH_OFFER_CHILD};
    if (ARCH_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", call.program, sizeof call.program - 1) > 0 &&
        wants_nodes(call.program) && ask(supervisor, &call, &process))
        syscall_rejoin(&process, &never, call.program, words, environment);
}
