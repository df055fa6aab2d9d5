#include "node/process/forced.h"

#include "node/process/spin.h"
#include "node/transport/progress.h"

#include <string.h>

/* By target node. Under the lock. */
static struct job_forced_migration ranges[JOB_MAX_NODES];
/* Spares each tick the lock. Relaxed, since a later tick finds what this one misses. */
static _Atomic bool any_range;

static size_t size_of_ranges(void)
{
    return transport_node_count * sizeof *ranges;
}

/* Lock held. */
static void store_ranges(const void *given)
{
    memcpy(ranges, given, size_of_ranges());
    bool any = false;
    for (unsigned node = 0; node < transport_node_count; node++)
        any |= ranges[node].first < ranges[node].end;
    atomic_store_explicit(&any_range, any, memory_order_relaxed);
    process_spin_require_ticks(any);
}

static void on_ranges(const struct transport_message *message)
{
    store_ranges(message->body);
}

void process_forced_open(void)
{
    transport_progress_handle(TRANSPORT_FORCE_MIGRATION, size_of_ranges(), on_ranges);
}

void process_forced_set(const struct job_forced_migration *given)
{
    struct job_forced_migration copy[JOB_MAX_NODES] = {0};
    if (given)
        memcpy(copy, given, transport_node_count * sizeof *copy);
    transport_progress_lock();
    store_ranges(copy);
    for (unsigned node = 0; node < transport_node_count; node++)
        if (node != transport_node)
            transport_link_send(node, TRANSPORT_FORCE_MIGRATION, copy, size_of_ranges(), NULL, 0);
    transport_progress_unlock();
}

/* Assigns the thread to the node whose range has it, among the first `node_count`. False if none has. */
static bool assign(struct thread *thread, unsigned node_count)
{
    if (!atomic_load_explicit(&any_range, memory_order_relaxed))
        return false;
    unsigned number = thread->team_number - 1, node = 0;
    transport_progress_lock();
    while (node < node_count && (number < ranges[node].first || number >= ranges[node].end))
        node++;
    thread->is_placed = node == node_count || node == transport_node;
    if (node < node_count) {
        if (node != thread->assigned_node || node != transport_node)
            coherence_note_move();
        thread->assigned_node = node;
    }
    transport_progress_unlock();
    return node < node_count;
}

unsigned process_forced_target(struct thread *thread)
{
    if (!thread->ticked)
        return transport_node;
    thread->ticked = false;
    return assign(thread, transport_node_count) ? thread->assigned_node : transport_node;
}

/* A thread that does little but make system calls is seldom in the program's code at a tick. So if it is
 * wanted at the origin, it stays there after its next call. */
void process_forced_arrive(struct thread *thread)
{
    if (transport_node == 0 && thread->assigned_node != 0)
        assign(thread, 1);
}
