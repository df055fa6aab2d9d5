#include "node/entry/join.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/collapse.h"
#include "node/collective/futex.h"
#include "node/collective/node_local.h"
#include "node/collective/rpc.h"
#include "node/collective/turns.h"
#include "node/entry/environment.h"
#include "node/entry/job.h"
#include "node/entry/libc.h"
#include "node/entry/run.h"
#include "node/entry/trap.h"
#include "node/entry/vdso.h"
#include "node/process/affinity.h"
#include "node/process/clock.h"
#include "node/process/forced.h"
#include "node/process/migrate.h"
#include "node/process/signal.h"
#include "node/process/spawn.h"
#include "node/process/usage.h"
#include "node/space/image.h"
#include "node/space/space.h"
#include "node/syscall/exec.h"
#include "node/syscall/rejoin.h"
#include "node/trace/recorder.h"
#include "node/transport/rdma.h"

#include <sys/personality.h>

#define ROUND_TRIPS 8

/* What must be equal on all nodes. */
struct fingerprint {
    uint64_t code, registers, page_size;
};

struct start {
    uint64_t fault_cost_ns, has_redirected_libc;
};

static struct fingerprint own;
static struct job job;

static void read_job(int descriptor)
{
    long got = ARCH_SYSCALL(SYS_pread64, descriptor, &thread_launch, sizeof thread_launch, 0);
    freestanding_start(thread_launch.node, JOB_LAUNCH_FAILURE);
    if (got != sizeof thread_launch || thread_launch.version != JOB_LAUNCH_VERSION ||
        thread_launch.node_count < 2 || thread_launch.node_count > JOB_MAX_NODES ||
        thread_launch.node >= thread_launch.node_count || thread_launch.domain_count > JOB_MAX_DOMAINS ||
        !job_launch_has_valid_shards(&thread_launch))
        freestanding_fatal("%s=%d does not name a job of this version; only `openpop run` may set it",
                           JOB_LAUNCH_VARIABLE, descriptor);
    /* Beside its connections, a shard has a timer and two epoll sets, and with RDMA a queue of events. */
    freestanding_plan_descriptors(thread_launch.shard_count * (thread_launch.node_count + 4));
    freestanding_record_failures(descriptor, JOB_LAUNCH_MESSAGE_OFFSET);
    syscall_exec_open(descriptor);
    ARCH_SYSCALL(SYS_close, descriptor);
}

static void on_greeting(const struct transport_message *message)
{
    collective_rpc_reply(message, &own, sizeof own);
}

struct region_entry {
    uint64_t code;
    struct model_region *region;
};

static void enter_region_inside(void *argument)
{
    struct region_entry *entry = argument;
    entry->region = transport_model_enter_region(entry->code);
}

static struct model_region *enter_region(uint64_t code)
{
    struct region_entry entry = {.code = code};
    entry_run(enter_region_inside, &entry);
    return entry.region;
}

static void describe_job(void)
{
    job = (struct job){
        .node_count = thread_launch.node_count,
        .domain_count = thread_launch.domain_count,
        .domains = thread_launch.domains,
        .crowded = thread_launch.crowded,
        .rdma = thread_launch.transport == JOB_TRANSPORT_RDMA,
        .page_size = coherence_page_size,
        .memory = entry_job_memory,
        .messages = entry_job_messages,
        .phases = entry_job_phases,
        .migration = entry_job_migration,
        .metrics = entry_job_metrics,
        .recorder = &trace_job_recorder,
        .enter_region = transport_is_modelled ? enter_region : NULL,
    };
}

const struct job *openpop_cluster_job(void)
{
    return thread_in_job ? &job : NULL;
}

static void on_start(const struct transport_message *message)
{
    transport_progress_require(message, message->from == 0);
    const struct start *start = message->body;
    job.fault_cost_ns = start->fault_cost_ns;
    if (start->has_redirected_libc && !entry_libc_redirect())
        freestanding_fatal("node %u may not write to /proc/self/mem, though the origin may", transport_node);
}

static void compare_with(struct thread *thread, unsigned node)
{
    collective_rpc(thread, node, TRANSPORT_GREET, NULL, 0);
    const struct fingerprint *other = (const void *)thread->reply;
    if (other->page_size != own.page_size)
        freestanding_fatal("node %u has pages of %lu bytes, and the origin of %lu", node, other->page_size,
                           own.page_size);
    if (other->registers != own.registers)
        freestanding_fatal("node %u has other vector registers than the origin", node);
    if (other->code != own.code)
        freestanding_fatal(
            "node %u has not loaded the same program and libraries at the same addresses as the origin",
            node);
}

/* Estimates the cost of a fault as the shortest round trip of a page to the last node. */
static uint64_t time_a_page(struct thread *thread)
{
    uint64_t best = UINT64_MAX;
    for (int i = 0; i < ROUND_TRIPS; i++) {
        uint64_t began = arch_now_ns();
        collective_rpc(thread, thread_launch.node_count - 1, TRANSPORT_GREET, thread->scratch, own.page_size);
        uint64_t took = arch_now_ns() - began;
        best = BASE_MIN(best, took);
    }
    return best;
}

static void serve(void *unused)
{
    (void)unused;
    transport_progress_serve(0);
}

static void serve_another_channel(void *unused)
{
    (void)unused;
    static _Atomic unsigned last_channel;
    transport_progress_serve(++last_channel);
}

static void lead(struct thread *thread)
{
    process_spawn_first(thread);
    thread_spawn_helper(serve);
    for (unsigned node = 1; node < thread_launch.node_count; node++)
        compare_with(thread, node);
    space_image_share(thread);
    entry_vdso_share();

    job.fault_cost_ns = time_a_page(thread);
    /* Only now, or libc's code would have differed from its file, and the other nodes would fetch it. */
    struct start start = {job.fault_cost_ns, entry_libc_redirect()};
    transport_progress_lock();
    for (unsigned node = 1; node < thread_launch.node_count; node++)
        transport_link_send(node, TRANSPORT_START, &start, sizeof start, NULL, 0);
    transport_progress_unlock();
    if (transport_is_modelled)
        transport_model_start();
}

void entry_join_open(size_t page_size, struct linux_mapping vdso)
{
    transport_progress_open(&thread_launch);
    coherence_open(&thread_launch, page_size);
    space_open();
    collective_rpc_open();
    process_migrate_open();
    collective_futex_open();
    collective_node_local_open();
    collective_turns_open();
    entry_job_metrics_open();
    process_forced_open();
    process_usage_open();
    trace_open();
    process_affinity_open();
    process_clock_open();
    entry_vdso_open(vdso);
    describe_job();
    transport_progress_handle(TRANSPORT_GREET, sizeof(struct collective_rpc_header), on_greeting);
    transport_progress_handle(TRANSPORT_START, sizeof(struct start), on_start);
}

static bool is_anonymous(uintptr_t address)
{
    const struct coherence_mapping *mapping = coherence_map_at(&coherence_mappings, address);
    return mapping && mapping->kind == COHERENCE_TRACKED;
}

/* On a private stack, since the main one is about to be replaced. */
static void join(void *environment)
{
    struct thread *first = thread_find(0);
    own.code = space_image_survey();
    own.registers = arch_state_format();
    transport_rdma_join(&thread_launch, environment,
                        &(struct transport_rdma_host){thread_own_selector, is_anonymous});
    entry_join_open(own.page_size, space_image_vdso());
    process_signal_open(first, entry_trap);
    thread_in_job = true;
    if (transport_is_modelled && thread_launch.node != 0)
        thread_spawn_helper(transport_model_follow_origin);
    for (unsigned channel = 1; channel < transport_channel_count; channel++)
        thread_spawn_helper(serve_another_channel);
    if (coherence_collapse_is_available())
        thread_spawn_helper(coherence_collapse_serve);
    if (thread_launch.node == 0)
        lead(first);
    else
        arch_call_on_stack(serve, NULL, (char *)freestanding_map(THREAD_STACK_SIZE) + THREAD_STACK_SIZE);
}

/* The loader's pointer to argc, which the kernel has put before the arguments and the environment. */
extern long *initial_stack __asm__("__libc_stack_end") __attribute__((weak, visibility("default")));

static void join_if_asked(char **words, char **environment)
{
    int descriptor = entry_environment_take_job(environment);
    if (descriptor < 0) {
        const char *supervisor = entry_environment_supervisor(environment);
        if (supervisor)
            syscall_rejoin_as_child(supervisor, words, environment);
        return;
    }
    read_job(descriptor);
    own.page_size = entry_environment_page_size(environment);
    entry_environment_clean(environment);
    /* The layout is fixed now, and the program's children should be randomised as usual. */
    ARCH_SYSCALL(SYS_personality, ARCH_SYSCALL(SYS_personality, UINT32_MAX) & ~JOB_LAUNCH_PERSONALITY);
    arch_call_on_stack(join, environment, thread_stack_top(thread_open(0)));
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

__attribute__((visibility("hidden"))) void entry_join_early(void) __attribute__((ifunc("resolve")));

/* The call gives the function a PLT slot, which the loader resolves after all other relocations. */
__attribute__((used)) static void refer(void)
{
    entry_join_early();
}
