#include "node/process/affinity.h"

#include "common/base/compiler.h"
#include "node/collective/rpc.h"
#include "node/thread/uaccess.h"

#include <string.h>

struct change {
    struct collective_rpc_header header;
    uint32_t slot, unused;
    struct thread_cpus mask;
};

/* These are constant once the node has joined. They use the job's CPU numbers. */
static struct thread_cpus job_cpus, node_cpus;
static struct {
    uint16_t node;
    uint16_t own;  /* its machine's number for the CPU */
    uint16_t rank; /* among its node's CPUs */
} described[JOB_MAX_CPUS];
/* These use this machine's CPU numbers. */
static struct thread_cpus allowed;
static uint16_t allowed_list[JOB_MAX_CPUS], allowed_count;
static int16_t number_of[JOB_MAX_CPUS]; /* the job's number, or -1 */
static size_t mask_size;                /* in bytes, as sched_getaffinity returns it */

/* ---- Numbering ---- */

static struct thread_cpus cpus_of_node(unsigned node)
{
    struct thread_cpus cpus = {0};
    for (unsigned i = 0; i < thread_launch.domain_count; i++)
        for (unsigned word = 0; word < THREAD_CPU_WORDS && thread_launch.domains[i].node == node; word++)
            cpus.words[word] |= thread_launch.domains[i].cpus[word];
    return cpus;
}

/* A cpu_set_t has no room for more than JOB_MAX_CPUS, so the rest go without a number. */
static void number_cpus(void)
{
    struct thread_cpus claimed = {0};
    for (unsigned i = 0; i < thread_launch.domain_count; i++)
        for (unsigned word = 0; word < THREAD_CPU_WORDS; word++)
            claimed.words[word] |= thread_launch.domains[i].cpus[word];
    for (unsigned cpu = 0; cpu < JOB_MAX_CPUS; cpu++) {
        described[cpu].own = described[cpu].rank = (uint16_t)cpu;
        number_of[cpu] = -1;
    }
    for (unsigned node = 0, spare = 0; node < transport_node_count; node++) {
        struct thread_cpus cpus = cpus_of_node(node);
        uint16_t rank = 0;
        THREAD_EACH_CPU(own, &cpus)
        {
            while (thread_cpus_has(&claimed, spare) || thread_cpus_has(&job_cpus, spare))
                spare++;
            unsigned number = thread_cpus_has(&job_cpus, own) ? spare : (unsigned)own;
            if (number == JOB_MAX_CPUS)
                continue;
            thread_cpus_add(&job_cpus, number);
            described[number].node = (uint16_t)node;
            described[number].own = (uint16_t)own;
            described[number].rank = rank++;
            mask_size = BASE_MAX(mask_size, (number / 64 + 1) * sizeof(uint64_t));
            if (node == transport_node) {
                thread_cpus_add(&node_cpus, number);
                number_of[own] = (int16_t)number;
            }
        }
    }
}

static struct thread_cpus own_numbers(const struct thread_cpus *mask)
{
    struct thread_cpus own = {0};
    THREAD_EACH_CPU(cpu, mask)
    thread_cpus_add(&own, described[cpu].own);
    return own;
}

const struct thread_cpus *process_affinity_job_cpus(void)
{
    return &job_cpus;
}

/* ---- The kernel's masks. Under the lock. ---- */

static bool give_kernel(int32_t tid, const struct thread_cpus *cpus)
{
    return ARCH_SYSCALL(SYS_sched_setaffinity, tid, sizeof *cpus, cpus) == 0;
}

static void apply(struct thread *thread)
{
    struct thread_cpus mask = thread->affinity, cpus = allowed;
    int32_t tid = atomic_load(&thread->tid);
    /* A modelled node has none of the CPUs that it shows. */
    if (tid <= 0 || transport_is_modelled)
        return;
    if (!thread_cpus_empty(&mask)) {
        thread_cpus_narrow(&mask, &node_cpus);
        cpus = own_numbers(&mask);
    }
    thread_cpus_narrow(&cpus, &thread->binding);
    if (give_kernel(tid, &cpus) || !allowed_count)
        return;
    cpus = (struct thread_cpus){0};
    THREAD_EACH_CPU(cpu, &mask)
    thread_cpus_add(&cpus, allowed_list[described[cpu].rank % allowed_count]);
    give_kernel(tid, &cpus);
}

void process_affinity_begin(struct thread *thread)
{
    thread->binding = (struct thread_cpus){0};
    apply(thread);
}

void process_affinity_adopt(struct thread *thread, const struct thread_cpus *mask)
{
    if (thread_cpus_equal(&thread->affinity, mask))
        return;
    thread->affinity = *mask;
    apply(thread);
}

static void on_change(const struct transport_message *message)
{
    const struct change *change = message->body;
    struct thread *proxy = thread_find(change->slot);
    transport_progress_require(message, message->from == 0);
    if (proxy)
        process_affinity_adopt(proxy, &change->mask);
    collective_rpc_reply(message, NULL, 0);
}

void process_affinity_open(void)
{
    long size = ARCH_SYSCALL(SYS_sched_getaffinity, 0, sizeof allowed, &allowed);
    mask_size = size > 0 ? (size_t)size : 0;
    THREAD_EACH_CPU(cpu, &allowed)
    allowed_list[allowed_count++] = (uint16_t)cpu;
    number_cpus();
    transport_progress_handle(TRANSPORT_AFFINITY, sizeof(struct change), on_change);
}

bool process_affinity_before_exec(struct thread *thread)
{
    transport_progress_lock();
    struct thread_cpus cpus = own_numbers(&thread->affinity);
    transport_progress_unlock();
    return thread->chose_cpus && !thread->is_vfork_child && give_kernel(0, &cpus);
}

struct thread_cpus process_affinity_of(const struct thread *subject)
{
    transport_progress_lock();
    struct thread_cpus mask = thread_cpus_empty(&subject->affinity) ? job_cpus : subject->affinity;
    transport_progress_unlock();
    return mask;
}

/* ---- System calls ---- */

long process_affinity_get(const struct thread *caller, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    int32_t id = (int32_t)arguments[0];
    if (transport_node != 0 && id != 0 && id != caller->home_tid)
        return THREAD_NOT_EMULATED;
    const struct thread *subject = thread_with_id(caller, id);
    if (!subject)
        return THREAD_NOT_EMULATED;
    struct thread_cpus mask = process_affinity_of(subject);
    size_t size = (unsigned)arguments[1];
    THREAD_EACH_CPU(cpu, &job_cpus)
    if ((size_t)cpu / 8 >= size || size % sizeof(uint64_t))
        return -EINVAL;
    size = BASE_MIN(size, mask_size);
    return thread_put_user(arguments[2], &mask, size) ? -EFAULT : (long)size;
}

long process_affinity_set(struct thread *caller, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    int32_t id = (int32_t)arguments[0];
    struct thread *subject = thread_with_id(caller, id == PROCESS_AFFINITY_BY_RUNTIME ? 0 : id);
    if (!subject)
        return THREAD_NOT_EMULATED;
    struct change change = {.slot = subject->slot};
    struct thread_cpus *mask = &change.mask;
    if (thread_get_user(mask, arguments[2], BASE_MIN((unsigned)arguments[1], sizeof *mask)))
        return -EFAULT;
    /* As on Linux, the program may ask for CPUs of its machine that it was not started on. */
    if (!thread_cpus_narrow(mask, &job_cpus)) {
        long result = ARCH_SYSCALL(SYS_sched_setaffinity, atomic_load(&subject->tid), sizeof *mask, mask);
        if (result)
            return result;
        ARCH_SYSCALL(SYS_sched_getaffinity, atomic_load(&subject->tid), sizeof *mask, mask);
    }
    if (thread_cpus_equal(mask, &job_cpus))
        *mask = (struct thread_cpus){0};
    transport_progress_lock();
    process_affinity_adopt(subject, mask);
    subject->chose_cpus = id != PROCESS_AFFINITY_BY_RUNTIME && !thread_cpus_empty(mask);
    bool away = !subject->resident;
    transport_progress_unlock();
    for (unsigned node = 1; node < transport_node_count && away; node++)
        collective_rpc(caller, node, TRANSPORT_AFFINITY, &change, sizeof change);
    return 0;
}

/* The CPU to report for a thread that runs on this machine's CPU `own`. It is always one of the mask. */
static unsigned shown_cpu(const struct thread_cpus *mask, unsigned own)
{
    int number = own < JOB_MAX_CPUS ? number_of[own] : -1;
    if (number >= 0 && (thread_cpus_has(mask, number) || thread_cpus_empty(mask)))
        return number;
    if (thread_cpus_empty(mask))
        mask = thread_cpus_empty(&node_cpus) ? &job_cpus : &node_cpus;
    THREAD_EACH_CPU(cpu, mask)
    if (described[cpu].own == own)
        return cpu;
    return BASE_MAX(thread_cpus_next(mask, -1), 0);
}

long process_affinity_getcpu(unsigned *cpu, unsigned *numa_node)
{
    unsigned own, node;
    arch_current_cpu(&own, &node);
    if (cpu)
        *cpu = thread_in_job ? shown_cpu(&thread_self()->affinity, own) : own;
    if (numa_node)
        *numa_node = node;
    return 0;
}

/* ---- The runtime's binding ---- */

void process_affinity_bind(struct thread *thread, struct thread_cpus cpus)
{
    transport_progress_lock();
    thread->binding = cpus;
    apply(thread);
    transport_progress_unlock();
}

void process_affinity_number(uint64_t *cpus, unsigned node)
{
    struct thread_cpus own, mask = {0};
    memcpy(&own, cpus, sizeof own);
    THREAD_EACH_CPU(cpu, &job_cpus)
    if (described[cpu].node == node && thread_cpus_has(&own, described[cpu].own))
        thread_cpus_add(&mask, cpu);
    memcpy(cpus, thread_cpus_empty(&mask) ? &job_cpus : &mask, sizeof mask);
}
