#include "node/entry/job.h"
#include "node/entry/run.h"
#include "node/process/affinity.h"
#include "node/process/forced.h"
#include "node/process/spin.h"
#include "node/transport/progress.h"

#include <string.h>

static void move(unsigned node)
{
    arch_trap(ARCH_TRAP_NUMBER, node, 0, 0);
}

static unsigned current_node(void)
{
    /* A storm of signals may have kept the thread at home. Its last signal can still come at any moment, so
     * one attempt to leave is not enough. */
    for (int attempts = 3;; attempts--) {
        unsigned node = *(volatile unsigned *)&transport_node;
        if (node != 0 || attempts == 0 || !thread_self()->storm.staying || thread_self()->assigned_node == 0)
            return node != 0 ? node : *(volatile unsigned *)&transport_node;
        move(thread_self()->assigned_node);
    }
}

static void bind_inside(void *cpus)
{
    process_affinity_bind(thread_self(), *(const struct thread_cpus *)cpus);
}

static void bind(const uint64_t *cpus, int place_node)
{
    struct thread_cpus own = {0};
    if (cpus)
        memcpy(&own, cpus, sizeof own);
    entry_run(bind_inside, &own);
    if (place_node >= 0) {
        process_affinity_number(own.words, (unsigned)place_node);
        arch_trap(SYS_sched_setaffinity, PROCESS_AFFINITY_BY_RUNTIME, sizeof own, (long)&own);
    }
}

static void register_inside(void *argument)
{
    struct thread *thread = thread_self();
    unsigned number = *(const unsigned *)argument;
    if (number != JOB_NO_NUMBER || !thread->team_number)
        thread->team_number = number + 1;
    process_forced_arrive(thread);
    process_spin_start(thread);
}

static void register_thread(unsigned number)
{
    entry_run(register_inside, &number);
}

static void force_inside(void *ranges)
{
    process_forced_set(ranges);
}

static void force(const struct job_forced_migration *ranges)
{
    entry_run(force_inside, (void *)ranges);
}

const struct job_migration entry_job_migration = {
    .node = current_node,
    .move = move,
    .bind = bind,
    .number_cpus = process_affinity_number,
    .register_thread = register_thread,
    .force = force,
};
