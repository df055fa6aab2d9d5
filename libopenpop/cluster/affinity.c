#include "cluster/affinity.h"

#include "base/compiler.h"
#include "cluster/call.h"
#include "cluster/exec.h"
#include "cluster/join.h"

#include <string.h>

struct change {
    struct cluster_asker asker;
    uint32_t slot, unused;
    struct cluster_cpus mask;
};

/* None of this changes once the node is open. By the job's numbers: */
static struct cluster_cpus job_cpus, node_cpus;
static struct {
    uint16_t node;
    uint16_t own;  /* its machine's number for it */
    uint16_t rank; /* among its node's */
} described[SPAN_MAX_CPUS];
/* By this machine's: */
static struct cluster_cpus allowed;
static uint16_t allowed_list[SPAN_MAX_CPUS], allowed_count;
static int16_t number_of[SPAN_MAX_CPUS]; /* the job's, or -1 */
static size_t mask_size;                 /* the least that the program must offer */

/* ---- Numbering ---- */

static struct cluster_cpus cpus_of_node(unsigned node)
{
    struct cluster_cpus cpus = {0};
    for (unsigned i = 0; i < cluster_job.domain_count; i++)
        for (unsigned word = 0; word < CLUSTER_CPU_WORDS && cluster_job.domains[i].node == node; word++)
            cpus.words[word] |= cluster_job.domains[i].cpus[word];
    return cpus;
}

/* A cpu_set_t has no room for more than SPAN_MAX_CPUS, so the rest go without a number. */
static void number_cpus(void)
{
    struct cluster_cpus claimed = {0};
    for (unsigned i = 0; i < cluster_job.domain_count; i++)
        for (unsigned word = 0; word < CLUSTER_CPU_WORDS; word++)
            claimed.words[word] |= cluster_job.domains[i].cpus[word];
    for (unsigned cpu = 0; cpu < SPAN_MAX_CPUS; cpu++) {
        described[cpu].own = described[cpu].rank = (uint16_t)cpu;
        number_of[cpu] = -1;
    }
    for (unsigned node = 0, spare = 0; node < net_node_count; node++) {
        struct cluster_cpus cpus = cpus_of_node(node);
        uint16_t rank = 0;
        CLUSTER_EACH_CPU (own, &cpus) {
            while (cluster_cpus_has(&claimed, spare) || cluster_cpus_has(&job_cpus, spare))
                spare++;
            unsigned number = cluster_cpus_has(&job_cpus, own) ? spare : (unsigned)own;
            if (number == SPAN_MAX_CPUS)
                continue;
            cluster_cpus_add(&job_cpus, number);
            described[number].node = (uint16_t)node;
            described[number].own = (uint16_t)own;
            described[number].rank = rank++;
            mask_size = BASE_MAX(mask_size, (number / 64 + 1) * sizeof(uint64_t));
            if (node == net_node) {
                cluster_cpus_add(&node_cpus, number);
                number_of[own] = (int16_t)number;
            }
        }
    }
}

static struct cluster_cpus own_numbers(const struct cluster_cpus *mask)
{
    struct cluster_cpus own = {0};
    CLUSTER_EACH_CPU (cpu, mask)
        cluster_cpus_add(&own, described[cpu].own);
    return own;
}

const struct cluster_cpus *cluster_affinity_job_cpus(void)
{
    return &job_cpus;
}

/* ---- The kernel's masks. Under the hub's lock. ---- */

static bool give_kernel(int32_t tid, const struct cluster_cpus *cpus)
{
    return OS_RAW(SYS_sched_setaffinity, tid, sizeof *cpus, cpus) == 0;
}

static void apply(struct cluster_thread *thread)
{
    struct cluster_cpus mask = thread->affinity, cpus = allowed;
    int32_t tid = atomic_load(&thread->tid);
    if (tid <= 0)
        return;
    if (!cluster_cpus_empty(&mask)) {
        cluster_cpus_narrow(&mask, &node_cpus);
        cpus = own_numbers(&mask);
    }
    cluster_cpus_narrow(&cpus, &thread->binding);
    if (give_kernel(tid, &cpus) || !allowed_count)
        return;
    cpus = (struct cluster_cpus){0};
    CLUSTER_EACH_CPU (cpu, &mask)
        cluster_cpus_add(&cpus, allowed_list[described[cpu].rank % allowed_count]);
    give_kernel(tid, &cpus);
}

void cluster_affinity_begin(struct cluster_thread *thread)
{
    thread->binding = (struct cluster_cpus){0};
    apply(thread);
}

void cluster_affinity_adopt(struct cluster_thread *thread, const struct cluster_cpus *mask)
{
    if (cluster_cpus_equal(&thread->affinity, mask))
        return;
    thread->affinity = *mask;
    apply(thread);
}

static void on_change(const struct net_message *message)
{
    const struct change *change = message->body;
    struct cluster_thread *twin = cluster_thread_find(change->slot);
    net_hub_require(message, message->from == 0);
    if (twin)
        cluster_affinity_adopt(twin, &change->mask);
    cluster_call_answer(message, NULL, 0);
}

void cluster_affinity_open(void)
{
    long size = OS_RAW(SYS_sched_getaffinity, 0, sizeof allowed, &allowed);
    mask_size = size > 0 ? (size_t)size : 0;
    CLUSTER_EACH_CPU (cpu, &allowed)
        allowed_list[allowed_count++] = (uint16_t)cpu;
    number_cpus();
    net_hub_handle(NET_AFFINITY, sizeof(struct change), on_change);
}

void cluster_affinity_before_exec(struct cluster_thread *thread)
{
    net_hub_lock();
    struct cluster_cpus cpus = own_numbers(&thread->affinity);
    net_hub_unlock();
    if (thread->chose_cpus && !thread->borrowed && give_kernel(0, &cpus))
        cluster_exec_note_affinity();
}

/* ---- System calls ---- */

long cluster_affinity_get(const struct cluster_thread *subject, const long arguments[OS_RAW_ARGUMENTS])
{
    size_t size = (unsigned)arguments[1];
    net_hub_lock();
    struct cluster_cpus mask = cluster_cpus_empty(&subject->affinity) ? job_cpus : subject->affinity;
    net_hub_unlock();
    CLUSTER_EACH_CPU (cpu, &job_cpus)
        if ((size_t)cpu / 8 >= size || size % sizeof(uint64_t))
            return -EINVAL;
    size = BASE_MIN(size, mask_size);
    return os_copy_checked((void *)arguments[2], &mask, size) ? -EFAULT : (long)size;
}

long cluster_affinity_set(struct cluster_thread *subject, const long arguments[OS_RAW_ARGUMENTS])
{
    struct change change = {.slot = subject->slot};
    struct cluster_cpus *mask = &change.mask;
    if (os_copy_checked(mask, (const void *)arguments[2], BASE_MIN((unsigned)arguments[1], sizeof *mask)))
        return -EFAULT;
    /* As on Linux, it may ask for CPUs of its machine that it was not started on. */
    if (!cluster_cpus_narrow(mask, &job_cpus)) {
        long result = OS_RAW(SYS_sched_setaffinity, atomic_load(&subject->tid), sizeof *mask, mask);
        if (result)
            return result;
        OS_RAW(SYS_sched_getaffinity, atomic_load(&subject->tid), sizeof *mask, mask);
    }
    if (cluster_cpus_equal(mask, &job_cpus))
        *mask = (struct cluster_cpus){0};
    net_hub_lock();
    cluster_affinity_adopt(subject, mask);
    subject->chose_cpus = (int)arguments[0] != CLUSTER_AFFINITY_BY_RUNTIME && !cluster_cpus_empty(mask);
    bool away = !subject->resident;
    net_hub_unlock();
    for (unsigned node = 1; node < net_node_count && away; node++)
        cluster_call(cluster_self(), node, NET_AFFINITY, &change, sizeof change);
    return 0;
}

/* The CPU of the mask that this one of the machine's stands for. */
static unsigned shown_cpu(const struct cluster_cpus *mask, unsigned own)
{
    int number = own < SPAN_MAX_CPUS ? number_of[own] : -1;
    if (number >= 0 && (cluster_cpus_has(mask, number) || cluster_cpus_empty(mask)))
        return number;
    if (cluster_cpus_empty(mask))
        mask = cluster_cpus_empty(&node_cpus) ? &job_cpus : &node_cpus;
    CLUSTER_EACH_CPU (cpu, mask)
        if (described[cpu].own == own)
            return cpu;
    return BASE_MAX(cluster_cpus_next(mask, -1), 0);
}

long cluster_affinity_getcpu(unsigned *cpu, unsigned *numa_node)
{
    unsigned own, node;
    os_current_cpu(&own, &node);
    if (cpu)
        *cpu = cluster_joined ? shown_cpu(&cluster_self()->affinity, own) : own;
    if (numa_node)
        *numa_node = node;
    return 0;
}

/* ---- The runtime's binding ---- */

static void bind_inside(void *argument)
{
    struct cluster_thread *thread = cluster_self();
    struct cluster_cpus cpus = *(const struct cluster_cpus *)argument;
    net_hub_lock();
    thread->binding = cpus;
    apply(thread);
    net_hub_unlock();
}

void cluster_affinity_number(uint64_t *cpus, unsigned node)
{
    struct cluster_cpus own, mask = {0};
    memcpy(&own, cpus, sizeof own);
    CLUSTER_EACH_CPU (cpu, &job_cpus)
        if (described[cpu].node == node && cluster_cpus_has(&own, described[cpu].own))
            cluster_cpus_add(&mask, cpu);
    memcpy(cpus, cluster_cpus_empty(&mask) ? &job_cpus : &mask, sizeof mask);
}

void cluster_affinity_bind(const uint64_t *cpus, int place_node)
{
    struct cluster_cpus own = {0};
    if (cpus)
        memcpy(&own, cpus, sizeof own);
    cluster_thread_enter(bind_inside, &own);
    if (place_node >= 0) {
        cluster_affinity_number(own.words, (unsigned)place_node);
        os_trap(SYS_sched_setaffinity, CLUSTER_AFFINITY_BY_RUNTIME, sizeof own, (long)&own);
    }
}
