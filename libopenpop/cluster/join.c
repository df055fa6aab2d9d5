#include "cluster/join.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "cluster/anchor.h"
#include "cluster/call.h"
#include "cluster/clock.h"
#include "cluster/environment.h"
#include "cluster/exec.h"
#include "cluster/futex.h"
#include "cluster/image.h"
#include "cluster/move.h"
#include "cluster/rejoin.h"
#include "cluster/signal.h"
#include "cluster/span.h"
#include "cluster/trace_writer.h"
#include "cluster/trap.h"
#include "cluster/usage.h"
#include "dsm/space.h"

#include <elf.h>
#include <sys/personality.h>
#include <sys/prctl.h>

enum {
    ECHOES = 8,
    LEAST_PAGE_SIZE = 4096
};

/* What must be equal on all nodes. */
struct likeness {
    uint64_t code, registers, page_size;
};

bool cluster_joined;
struct net_job cluster_job;

static struct likeness own;

/* Returns the job's descriptor, or -1. The variable is left empty, so that no child takes it up. */
static int take_job_variable(char **environment)
{
    for (; *environment; environment++) {
        const char *name = NET_JOB_VARIABLE "=";
        char *value = *environment;
        while (*name && *name == *value)
            name++, value++;
        if (*name || !*value)
            continue;
        int descriptor = 0;
        for (; *value >= '0' && *value <= '9' && descriptor < INT32_MAX / 16; *value++ = '\0')
            descriptor = descriptor * 10 + (*value - '0');
        return descriptor;
    }
    return -1;
}

static size_t find_page_size(char **environment)
{
    while (*environment++) {
    }
    for (const Elf64_auxv_t *entry = (const void *)environment; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_PAGESZ)
            return entry->a_un.a_val;
    return LEAST_PAGE_SIZE;
}

static void read_job(int descriptor)
{
    long got = OS_RAW(SYS_pread64, descriptor, &cluster_job, sizeof cluster_job, 0);
    base_bare_start(cluster_job.node, NET_JOB_FAILURE);
    if (got != sizeof cluster_job || cluster_job.version != NET_JOB_VERSION || cluster_job.node_count < 2 ||
        cluster_job.node_count > SPAN_MAX_NODES || cluster_job.node >= cluster_job.node_count ||
        cluster_job.domain_count > SPAN_MAX_DOMAINS)
        base_bare_fatal("%s=%d does not name a job of this version; only `openpop run` may set it",
                        NET_JOB_VARIABLE, descriptor);
    base_bare_divert(descriptor, NET_JOB_WORDS_OFFSET);
    cluster_exec_open(descriptor);
    OS_RAW(SYS_close, descriptor);
}

static void on_greeting(const struct net_message *message)
{
    cluster_call_answer(message, &own, sizeof own);
}

static void on_echo(const struct net_message *message)
{
    cluster_call_answer(message, NULL, 0);
}

static void on_start(const struct net_message *message)
{
    net_hub_require(message, message->from == 0);
    cluster_span_start(&cluster_job, *(const uint64_t *)message->body);
}

static void compare_with(struct cluster_thread *thread, unsigned node)
{
    cluster_call(thread, node, NET_GREET, &(struct cluster_asker){0}, sizeof(struct cluster_asker));
    const struct likeness *other = (const void *)thread->reply;
    if (other->page_size != own.page_size)
        base_bare_fatal("node %u has pages of %lu bytes, and the origin of %lu", node, other->page_size,
                        own.page_size);
    if (other->registers != own.registers)
        base_bare_fatal("node %u has other vector registers than the origin", node);
    if (other->code != own.code)
        base_bare_fatal(
            "node %u has not loaded the same program and libraries at the same addresses as the origin",
            node);
}

/* The best round trip of a page to the last node. */
static uint64_t time_a_page(struct cluster_thread *thread)
{
    uint64_t best = UINT64_MAX;
    for (int i = 0; i < ECHOES; i++) {
        uint64_t began = os_raw_now();
        cluster_call(thread, cluster_job.node_count - 1, NET_ECHO, thread->scratch, own.page_size);
        uint64_t took = os_raw_now() - began;
        best = BASE_MIN(best, took);
    }
    return best;
}

static void lead(struct cluster_thread *thread)
{
    OS_RAW(SYS_prctl, PR_GET_TID_ADDRESS, &thread->clear_tid);
    cluster_thread_attach(thread);
    thread->home_tid = atomic_load(&thread->tid);
    thread->resident = true;
    cluster_thread_spawn_service();
    for (unsigned node = 1; node < cluster_job.node_count; node++)
        compare_with(thread, node);
    cluster_image_share(thread);
    cluster_clock_share();

    uint64_t fault_cost = time_a_page(thread);
    cluster_span_start(&cluster_job, fault_cost);
    net_hub_lock();
    for (unsigned node = 1; node < cluster_job.node_count; node++)
        net_link_send(node, NET_START, &fault_cost, sizeof fault_cost, NULL, 0);
    net_hub_unlock();
}

void cluster_join_open(size_t page_size, struct os_mapping vdso)
{
    net_hub_open(&cluster_job);
    dsm_open(&cluster_job, page_size);
    dsm_space_open();
    cluster_call_open();
    cluster_move_open();
    cluster_futex_open();
    cluster_anchor_open();
    cluster_span_open();
    cluster_watch_open();
    cluster_usage_open();
    cluster_trace_writer_open();
    cluster_clock_open(vdso);
    net_hub_handle(NET_GREET, sizeof(struct cluster_asker), on_greeting);
    net_hub_handle(NET_ECHO, sizeof(struct cluster_asker), on_echo);
    net_hub_handle(NET_START, sizeof(uint64_t), on_start);
}

/* On a private stack, since the main one is about to be replaced. */
static void join(void *first)
{
    own.code = cluster_image_survey();
    own.registers = os_state_format();
    cluster_join_open(own.page_size, cluster_image_vdso());
    cluster_signal_open(first, cluster_trap);
    cluster_joined = true;
    if (cluster_job.node == 0)
        lead(first);
    else
        cluster_thread_serve_here();
}

/* The loader's. It points to the count of arguments, as the kernel laid the stack out. */
extern long *initial_stack __asm__("__libc_stack_end") __attribute__((weak, visibility("default")));

static void join_if_asked(char **words, char **environment)
{
    int descriptor = take_job_variable(environment);
    if (descriptor < 0) {
        const char *supervisor = cluster_environment_supervisor(environment);
        if (supervisor)
            cluster_rejoin_as_child(supervisor, words, environment);
        return;
    }
    read_job(descriptor);
    own.page_size = find_page_size(environment);
    cluster_environment_clean(environment);
    /* The layout is fixed now, and the program's children should be randomised as usual. */
    OS_RAW(SYS_personality, OS_RAW(SYS_personality, UINT32_MAX) & ~NET_JOB_PERSONALITY);
    struct cluster_thread *first = cluster_thread_open(0);
    os_call_on_stack(join, first, cluster_thread_stack_top(first));
}

static void nothing(void)
{
}

/* No constructor is sure to run first: only one library's -z initfirst counts, and before glibc 2.34 that is
 * libpthread's. The resolver of an indirect function runs before them all, once every library is mapped and
 * this one is relocated. So no other thread exists yet, and the other nodes run none of the program. */
__attribute__((used)) static void (*resolve(void))(void)
{
    join_if_asked((char **)&initial_stack[1], (char **)&initial_stack[initial_stack[0] + 2]);
    return nothing;
}

__attribute__((visibility("hidden"))) void cluster_join_early(void) __attribute__((ifunc("resolve")));

/* The call gives the function a slot, which the loader resolves after all other relocations. */
__attribute__((used)) static void refer(void)
{
    cluster_join_early();
}
