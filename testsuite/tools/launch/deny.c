/* deny FEATURE COMMAND...: runs the command as on a system that refuses one feature, as containers do. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "support/check.h"

static const struct feature {
    const char *name;
    unsigned call;
    unsigned argument; /* the call is refused if this argument, masked, has the value */
    unsigned mask;
    unsigned value;
} features[] = {
    {"personality", SYS_personality, 0, 0, 0},
    {"userfaultfd", SYS_userfaultfd, 0, 0, 0},
    {"protection", SYS_ioctl, 1, ~0U, UFFDIO_API},
    {"memory", SYS_pwrite64, 2, ~0U, 1},
    {"counters", SYS_perf_event_open, 0, 0, 0},
    {"listen", SYS_listen, 0, 0, 0},
    {"dispatch", SYS_prctl, 0, ~0U, PR_SET_SYSCALL_USER_DISPATCH},
};

static void deny(const struct feature *feature)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature->call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, args) + feature->argument * sizeof(__u64)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, feature->mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature->value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {BASE_COUNT(filter), filter};
    CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL), 0);
    CHECK_EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    for (size_t i = 0; i < BASE_COUNT(features); i++) {
        if (strcmp(argv[1], features[i].name) == 0) {
            deny(&features[i]);
            execvp(argv[2], argv + 2);
        }
    }
    return EXIT_FAILURE;
}
