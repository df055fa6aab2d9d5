#include "node/syscall/signature.h"

#include "common/base/compiler.h"

#include <asm/ioctls.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/uio.h>
#include <sys/utsname.h>

enum {
    /* cachestat. Nothing is assumed of the calls that Linux has gained since. */
    FIRST_NEW_CALL = 451,
    CALL_FCHMODAT2 = 452,
    LEAST_ADDRESS = 4096
};

/* clang-format off */
#define CALL(...)          {true, {__VA_ARGS__}}
#define BY(use, count)     {use, count, 0, false}
#define V                  BY(SYSCALL_VALUE, 0)
#define TEXT               BY(SYSCALL_STRING, 0)
#define TEXTS              BY(SYSCALL_STRINGS, 0)
#define IN(type)           {SYSCALL_READ, SYSCALL_NO_COUNT, sizeof(type), false}
#define OUT(type)          {SYSCALL_UPDATE, SYSCALL_NO_COUNT, sizeof(type), false}
#define REPORT(type)       {SYSCALL_REPORT, SYSCALL_NO_COUNT, sizeof(type), false}
/* Arrays whose count is an int, and bytes whose count is a size_t. */
#define INS(count, type)   {SYSCALL_READ, count, sizeof(type), false}
#define OUTS(count, type)  {SYSCALL_UPDATE, count, sizeof(type), false}
#define FILLS(count, type) {SYSCALL_FILL, count, sizeof(type), false}
#define IN_BYTES(count)    {SYSCALL_READ, count, 1, true}
#define FILL_BYTES(count)  {SYSCALL_FILL, count, 1, true}
#define DATA(use)          BY(SYSCALL_##use, 2)
#define ADDRESS(length)    {SYSCALL_ADDRESS, length, sizeof(struct sockaddr_storage), false}
#define FDS                BY(SYSCALL_FD_SET, 0)
#define NODES(count)       BY(SYSCALL_NODE_MASK, count)
#define MASK               BY(SYSCALL_MASK, 0)
#define TIME               IN(struct timespec)
#define TIME_OUT           OUT(struct timespec)
#define TIMER              IN(struct itimerspec)
#define TIMER_OUT          OUT(struct itimerspec)
#define EVENTS             FILLS(2, struct epoll_event)

/* The kernel's struct termios, which is shorter than libc's. */
typedef char kernel_termios[36];

static const struct syscall_signature signatures[] = {
    /* Descriptors */
    [SYS_read]            = CALL(V, DATA(FILL_BUFFER)),
    [SYS_write]           = CALL(V, DATA(READ_BUFFER)),
    [SYS_pread64]         = CALL(V, DATA(FILL_BUFFER)),
    [SYS_pwrite64]        = CALL(V, DATA(READ_BUFFER)),
    [SYS_readv]           = CALL(V, DATA(FILL_VECTOR)),
    [SYS_writev]          = CALL(V, DATA(READ_VECTOR)),
    [SYS_preadv]          = CALL(V, DATA(FILL_VECTOR)),
    [SYS_pwritev]         = CALL(V, DATA(READ_VECTOR)),
    [SYS_preadv2]         = CALL(V, DATA(FILL_VECTOR)),
    [SYS_pwritev2]        = CALL(V, DATA(READ_VECTOR)),
    [SYS_lseek]           = CALL(V),
    [SYS_ftruncate]       = CALL(V),
    [SYS_fallocate]       = CALL(V),
    [SYS_fadvise64]       = CALL(V),
    [SYS_readahead]       = CALL(V),
    [SYS_sync_file_range] = CALL(V),
    [SYS_pipe2]           = CALL(OUT(int[2])),
    [SYS_sendfile]        = CALL(V, V, OUT(off_t)),
    [SYS_splice]          = CALL(V, OUT(off_t), V, OUT(off_t)),
    [SYS_tee]             = CALL(V),
    [SYS_vmsplice]        = CALL(V, DATA(SPLICED_VECTOR)),
    [SYS_copy_file_range] = CALL(V, OUT(off_t), V, OUT(off_t)),
    [SYS_getdents64]      = CALL(V, FILLS(2, char)),
    [SYS_getrandom]       = CALL(FILL_BYTES(1)),
    [SYS_memfd_create]    = CALL(TEXT),

    /* Files by name */
    [SYS_openat]            = CALL(V, TEXT),
    [SYS_openat2]           = CALL(V, TEXT, IN_BYTES(3)),
    [SYS_fstat]             = CALL(V, OUT(struct stat)),
    [SYS_newfstatat]        = CALL(V, TEXT, OUT(struct stat)),
    [SYS_statx]             = CALL(V, TEXT, V, V, OUT(struct statx)),
    [SYS_statfs]            = CALL(TEXT, OUT(struct statfs)),
    [SYS_fstatfs]           = CALL(V, OUT(struct statfs)),
    [SYS_faccessat]         = CALL(V, TEXT),
    [SYS_faccessat2]        = CALL(V, TEXT),
    [SYS_getcwd]            = CALL(FILL_BYTES(1)),
    [SYS_chdir]             = CALL(TEXT),
    [SYS_mkdirat]           = CALL(V, TEXT),
    [SYS_mknodat]           = CALL(V, TEXT),
    [SYS_unlinkat]          = CALL(V, TEXT),
    [SYS_renameat]          = CALL(V, TEXT, V, TEXT),
    [SYS_renameat2]         = CALL(V, TEXT, V, TEXT),
    [SYS_linkat]            = CALL(V, TEXT, V, TEXT),
    [SYS_symlinkat]         = CALL(TEXT, V, TEXT),
    [SYS_readlinkat]        = CALL(V, TEXT, FILLS(3, char)),
    [SYS_truncate]          = CALL(TEXT),
    [SYS_fchmodat]          = CALL(V, TEXT),
    [CALL_FCHMODAT2]        = CALL(V, TEXT),
    [SYS_fchownat]          = CALL(V, TEXT),
    [SYS_utimensat]         = CALL(V, TEXT, IN(struct timespec[2])),
    [SYS_chroot]            = CALL(TEXT),
    [SYS_getxattr]          = CALL(TEXT, TEXT, FILL_BYTES(3)),
    [SYS_lgetxattr]         = CALL(TEXT, TEXT, FILL_BYTES(3)),
    [SYS_fgetxattr]         = CALL(V, TEXT, FILL_BYTES(3)),
    [SYS_inotify_add_watch] = CALL(V, TEXT),

    /* Waiting */
    [SYS_ppoll]           = CALL(OUTS(1, struct pollfd), V, TIME_OUT, MASK),
    [SYS_pselect6]        = CALL(V, FDS, FDS, FDS, TIME_OUT, BY(SYSCALL_MASK_PAIR, 0)),
    [SYS_epoll_ctl]       = CALL(V, V, V, IN(struct epoll_event)),
    [SYS_epoll_pwait]     = CALL(V, EVENTS, V, V, MASK),
    [SYS_epoll_pwait2]    = CALL(V, EVENTS, V, TIME, MASK),
    [SYS_nanosleep]       = CALL(TIME, TIME_OUT),
    [SYS_clock_nanosleep] = CALL(V, V, TIME, TIME_OUT),
    [SYS_flock]           = CALL(V),
    [SYS_fsync]           = CALL(V),
    [SYS_fdatasync]       = CALL(V),
    [SYS_wait4]           = CALL(V, REPORT(int), V, REPORT(struct rusage)),
    [SYS_waitid]          = CALL(V, V, OUT(siginfo_t), V, OUT(struct rusage)),
    [SYS_semop]           = CALL(V, INS(2, struct sembuf)),
    [SYS_semtimedop]      = CALL(V, INS(2, struct sembuf), V, TIME),
    [SYS_mq_timedsend]    = CALL(V, IN_BYTES(2), V, V, TIME),
    [SYS_mq_timedreceive] = CALL(V, FILL_BYTES(2), V, OUT(int), TIME),

    /* Sockets */
    [SYS_socketpair]  = CALL(V, V, V, OUT(int[2])),
    [SYS_bind]        = CALL(V, INS(2, char)),
    [SYS_connect]     = CALL(V, INS(2, char)),
    [SYS_accept]      = CALL(V, ADDRESS(2)),
    [SYS_accept4]     = CALL(V, ADDRESS(2)),
    [SYS_getsockname] = CALL(V, ADDRESS(2)),
    [SYS_getpeername] = CALL(V, ADDRESS(2)),
    [SYS_setsockopt]  = CALL(V, V, V, INS(4, char)),
    [SYS_getsockopt]  = CALL(V, V, V, BY(SYSCALL_ADDRESS, 4)),
    [SYS_sendto]      = CALL(V, DATA(SENT_BUFFER), V, V, INS(5, char)),
    [SYS_recvfrom]    = CALL(V, DATA(RECEIVED_BUFFER), V, V, ADDRESS(5)),
    [SYS_sendmsg]     = CALL(V, DATA(READ_MESSAGE)),
    [SYS_recvmsg]     = CALL(V, DATA(FILL_MESSAGE)),

    /* Signals and time */
    [SYS_kill]              = CALL(V),
    [SYS_tkill]             = CALL(V),
    [SYS_tgkill]            = CALL(V),
    [SYS_rt_sigsuspend]     = CALL(MASK),
    [SYS_rt_sigqueueinfo]   = CALL(V, V, IN(siginfo_t)),
    [SYS_rt_tgsigqueueinfo] = CALL(V, V, V, IN(siginfo_t)),
    [SYS_signalfd4]         = CALL(V, IN(uint64_t)),
    [SYS_pidfd_send_signal] = CALL(V, V, IN(siginfo_t)),
    [SYS_adjtimex]          = CALL(OUT(struct timex)),
    [SYS_clock_adjtime]     = CALL(V, OUT(struct timex)),
    [SYS_gettimeofday]      = CALL(TIME_OUT, OUT(int[2])),
    [SYS_clock_gettime]     = CALL(V, TIME_OUT),
    [SYS_clock_getres]      = CALL(V, TIME_OUT),
    [SYS_getitimer]         = CALL(V, TIMER_OUT),
    [SYS_setitimer]         = CALL(V, TIMER, TIMER_OUT),
    [SYS_timer_create]      = CALL(V, IN(struct sigevent), OUT(int)),
    [SYS_timer_settime]     = CALL(V, V, TIMER, TIMER_OUT),
    [SYS_timer_gettime]     = CALL(V, TIMER_OUT),
    [SYS_timerfd_settime]   = CALL(V, V, TIMER, TIMER_OUT),
    [SYS_timerfd_gettime]   = CALL(V, TIMER_OUT),

    /* The process */
    [SYS_execve]            = CALL(TEXT, TEXTS, TEXTS),
    [SYS_execveat]          = CALL(V, TEXT, TEXTS, TEXTS),
    [SYS_getpid]            = CALL(V),
    [SYS_getppid]           = CALL(V),
    [SYS_getuid]            = CALL(V),
    [SYS_geteuid]           = CALL(V),
    [SYS_getgid]            = CALL(V),
    [SYS_getegid]           = CALL(V),
    [SYS_close]             = CALL(V),
    [SYS_dup]               = CALL(V),
    [SYS_dup3]              = CALL(V),
    [SYS_socket]            = CALL(V),
    [SYS_msync]             = CALL(V),
    [SYS_uname]             = CALL(OUT(struct utsname)),
    [SYS_sysinfo]           = CALL(OUT(struct sysinfo)),
    [SYS_times]             = CALL(OUT(struct tms)),
    [SYS_getrusage]         = CALL(V, OUT(struct rusage)),
    [SYS_getrlimit]         = CALL(V, OUT(struct rlimit)),
    [SYS_setrlimit]         = CALL(V, IN(struct rlimit)),
    [SYS_prlimit64]         = CALL(V, V, IN(struct rlimit), OUT(struct rlimit)),
    [SYS_getgroups]         = CALL(V, FILLS(0, gid_t)),
    [SYS_setgroups]         = CALL(V, INS(0, gid_t)),
    [SYS_set_mempolicy]     = CALL(V, NODES(2)),
    [SYS_migrate_pages]     = CALL(V, V, NODES(1), NODES(1)),
    [SYS_syslog]            = CALL(V, OUTS(2, char)),
    [SYS_sched_getaffinity] = CALL(V, V, FILLS(1, char)),
    [SYS_sched_setaffinity] = CALL(V, V, INS(1, char)),
    [SYS_sched_getparam]    = CALL(V, OUT(int)),

    /* Queues, identities and attributes */
    [SYS_msgsnd]             = CALL(V, {SYSCALL_READ_TYPED_TEXT, 2, 1, true}),
    [SYS_msgrcv]             = CALL(V, {SYSCALL_FILL_TYPED_TEXT, 2, 1, true}),
    [SYS_sched_rr_get_interval] = CALL(V, TIME_OUT),
    [SYS_mq_open]            = CALL(TEXT, V, V, IN(long[8])),
    [SYS_mq_unlink]          = CALL(TEXT),
    [SYS_getresuid]          = CALL(OUT(uid_t), OUT(uid_t), OUT(uid_t)),
    [SYS_getresgid]          = CALL(OUT(gid_t), OUT(gid_t), OUT(gid_t)),
    [SYS_sched_setparam]     = CALL(V, IN(int)),
    [SYS_sched_setscheduler] = CALL(V, V, IN(int)),
    [SYS_listxattr]          = CALL(TEXT, FILL_BYTES(2)),
    [SYS_llistxattr]         = CALL(TEXT, FILL_BYTES(2)),
    [SYS_flistxattr]         = CALL(V, FILL_BYTES(2)),
    [SYS_setxattr]           = CALL(TEXT, TEXT, IN_BYTES(3)),
    [SYS_fsetxattr]          = CALL(V, TEXT, IN_BYTES(3)),
    [SYS_lsetxattr]          = CALL(TEXT, TEXT, IN_BYTES(3)),
    [SYS_removexattr]        = CALL(TEXT, TEXT),
    [SYS_lremovexattr]       = CALL(TEXT, TEXT),
    [SYS_fremovexattr]       = CALL(V, TEXT),
    [SYS_mq_getsetattr]      = CALL(V, IN(long[8]), OUT(long[8])),
    [SYS_sched_getattr]      = CALL(V, OUTS(2, char)),
    [SYS_process_vm_readv]   = CALL(V, DATA(FILL_VECTOR), V, INS(4, struct iovec)),
    [SYS_process_vm_writev]  = CALL(V, DATA(READ_VECTOR), V, INS(4, struct iovec)),

    /* These use no memory, but a stale register may look as if they did. */
    [SYS_umask]                  = CALL(V),
    [SYS_fchdir]                 = CALL(V),
    [SYS_fchmod]                 = CALL(V),
    [SYS_fchown]                 = CALL(V),
    [SYS_listen]                 = CALL(V),
    [SYS_shutdown]               = CALL(V),
    [SYS_sync]                   = CALL(V),
    [SYS_syncfs]                 = CALL(V),
    [SYS_eventfd2]               = CALL(V),
    [SYS_epoll_create1]          = CALL(V),
    [SYS_timerfd_create]         = CALL(V),
    [SYS_inotify_init1]          = CALL(V),
    [SYS_inotify_rm_watch]       = CALL(V),
    [SYS_timer_delete]           = CALL(V),
    [SYS_timer_getoverrun]       = CALL(V),
    [SYS_getpgid]                = CALL(V),
    [SYS_setpgid]                = CALL(V),
    [SYS_getsid]                 = CALL(V),
    [SYS_setsid]                 = CALL(V),
    [SYS_setuid]                 = CALL(V),
    [SYS_setgid]                 = CALL(V),
    [SYS_setreuid]               = CALL(V),
    [SYS_setregid]               = CALL(V),
    [SYS_setresuid]              = CALL(V),
    [SYS_setresgid]              = CALL(V),
    [SYS_getpriority]            = CALL(V),
    [SYS_setpriority]            = CALL(V),
    [SYS_personality]            = CALL(V),
    [SYS_pidfd_open]             = CALL(V),
    [SYS_membarrier]             = CALL(V),
    [SYS_sched_getscheduler]     = CALL(V),
    [SYS_sched_get_priority_max] = CALL(V),
    [SYS_sched_get_priority_min] = CALL(V),
    [SYS_msgget]                 = CALL(V),
    [SYS_semget]                 = CALL(V),
    [SYS_shmget]                 = CALL(V),
    [SYS_setfsuid]               = CALL(V),
    [SYS_setfsgid]               = CALL(V),
    [SYS_ioprio_get]             = CALL(V),
    [SYS_ioprio_set]             = CALL(V),
    [SYS_unshare]                = CALL(V),
    [SYS_setns]                  = CALL(V),
    [SYS_pidfd_getfd]            = CALL(V),
    [SYS_fanotify_init]          = CALL(V),

    /* The old calls, which newer architectures lack. */
#ifdef SYS_open
    [SYS_pipe]         = CALL(OUT(int[2])),
    [SYS_getdents]     = CALL(V, FILLS(2, char)),
    [SYS_open]         = CALL(TEXT),
    [SYS_creat]        = CALL(TEXT),
    [SYS_stat]         = CALL(TEXT, OUT(struct stat)),
    [SYS_lstat]        = CALL(TEXT, OUT(struct stat)),
    [SYS_access]       = CALL(TEXT),
    [SYS_mkdir]        = CALL(TEXT),
    [SYS_mknod]        = CALL(TEXT),
    [SYS_rmdir]        = CALL(TEXT),
    [SYS_unlink]       = CALL(TEXT),
    [SYS_rename]       = CALL(TEXT, TEXT),
    [SYS_link]         = CALL(TEXT, TEXT),
    [SYS_symlink]      = CALL(TEXT, TEXT),
    [SYS_readlink]     = CALL(TEXT, FILLS(2, char)),
    [SYS_chmod]        = CALL(TEXT),
    [SYS_chown]        = CALL(TEXT),
    [SYS_lchown]       = CALL(TEXT),
    [SYS_utime]        = CALL(TEXT, IN(time_t[2])),
    [SYS_utimes]       = CALL(TEXT, IN(struct timespec[2])),
    [SYS_futimesat]    = CALL(V, TEXT, IN(struct timespec[2])),
    [SYS_poll]         = CALL(OUTS(1, struct pollfd)),
    [SYS_select]       = CALL(V, FDS, FDS, FDS, TIME_OUT),
    [SYS_epoll_wait]   = CALL(V, EVENTS),
    [SYS_pause]        = CALL(V),
    [SYS_signalfd]     = CALL(V, IN(uint64_t)),
    [SYS_time]         = CALL(OUT(time_t)),
    [SYS_dup2]         = CALL(V),
    [SYS_alarm]        = CALL(V),
    [SYS_eventfd]      = CALL(V),
    [SYS_epoll_create] = CALL(V),
    [SYS_inotify_init] = CALL(V),
    [SYS_getpgrp]      = CALL(V),
#endif
};

static const struct syscall_signature
    unknown,
    only_values   = CALL(V),
    file_lock     = CALL(V, V, OUT(struct flock)),
    new_lock      = CALL(V, V, IN(struct flock)),
    terminal      = CALL(V, V, OUT(kernel_termios)),
    window        = CALL(V, V, OUT(short[4])),
    third_is_int  = CALL(V, V, OUT(int)),
    thread_name   = CALL(V, OUT(char[16])),
    new_name      = CALL(V, TEXT);
/* clang-format on */

static struct syscall_signature of_fcntl(int command)
{
    switch (command) {
    case F_GETLK:
    case F_OFD_GETLK:
        return file_lock;
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return new_lock;
    case F_DUPFD_CLOEXEC:
    case F_SETOWN:
    case F_SETSIG:
    case F_GETSIG:
    case F_SETLEASE:
    case F_GETLEASE:
    case F_SETPIPE_SZ:
    case F_GETPIPE_SZ:
    case F_ADD_SEALS:
    case F_GET_SEALS:
        return only_values;
    default:
        return command <= F_SETFL ? only_values : unknown;
    }
}

static struct syscall_signature of_ioctl(unsigned command)
{
    switch (command) {
    case TCGETS:
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
        return terminal;
    case TIOCGWINSZ:
    case TIOCSWINSZ:
        return window;
    case FIONREAD:
    case FIONBIO:
    case FIOASYNC:
    case TIOCOUTQ:
    case TIOCGPGRP:
    case TIOCSPGRP:
    case TIOCGPTN:
    case TIOCSPTLCK:
        return third_is_int;
    case FIOCLEX:
    case FIONCLEX:
    case TCSBRK:
    case TCFLSH:
    case TCXONC:
    case TIOCSCTTY:
        return only_values;
    default:
        return unknown;
    }
}

struct syscall_signature syscall_signature_of(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    if (number == SYS_fcntl)
        return of_fcntl((int)arguments[1]);
    if (number == SYS_ioctl)
        return of_ioctl((unsigned)arguments[1]);
    if (number == SYS_prctl && (arguments[0] == PR_SET_NAME || arguments[0] == PR_GET_NAME))
        return arguments[0] == PR_SET_NAME ? new_name : thread_name;
    /* These hold a pointer to a program of filters, or count it in instructions. */
    if ((number == SYS_setsockopt || number == SYS_getsockopt) && (int)arguments[1] == SOL_SOCKET &&
        ((int)arguments[2] == SO_ATTACH_FILTER || (int)arguments[2] == SO_ATTACH_REUSEPORT_CBPF))
        return unknown;
    return (unsigned long)number < BASE_COUNT(signatures) ? signatures[number] : unknown;
}

/* The ioctls whose structures hold no pointers: those of terminals and performance counters, and the common
 * ones of sockets. */
static bool is_flat_ioctl(unsigned command)
{
    return _IOC_TYPE(command) == 'T' || _IOC_TYPE(command) == '$' ||
           (command >= FIOSETOWN && command < SIOCADDRT) ||
           (command >= SIOCGIFNAME && command <= SIOCSIFTXQLEN && command != SIOCGIFCONF);
}

bool syscall_signature_may_follow_pointers(long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    switch (number) {
    case SYS_ioctl:
        return (unsigned long)arguments[2] >= LEAST_ADDRESS && !is_flat_ioctl((unsigned)arguments[1]);
    case SYS_prctl:
        return (int)arguments[0] == PR_SET_SECCOMP || (int)arguments[0] == PR_SET_MM;
    case SYS_semctl:
        return (int)arguments[2] == GETALL || (int)arguments[2] == SETALL;
#ifdef SYS_modify_ldt
    case SYS_modify_ldt:
#endif
    case SYS_add_key:
    case SYS_bpf:
    case SYS_fsconfig:
    case SYS_getsockopt:
    case SYS_init_module:
    case SYS_keyctl:
    case SYS_ptrace:
    case SYS_seccomp:
    case SYS_setsockopt:
        return true;
    default:
        return number >= FIRST_NEW_CALL;
    }
}
