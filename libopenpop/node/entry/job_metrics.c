#include "node/collective/node_local.h"
#include "node/collective/rpc.h"
#include "node/entry/job.h"
#include "node/entry/run.h"
#include "node/process/migrate.h"
#include "node/transport/activity.h"
#include "node/transport/rdma.h"

#include <string.h>

static void thread_faults(uint64_t *count, uint64_t *ns)
{
    const struct coherence_thread *thread = &thread_self()->coherence;
    *count = thread->faults;
    *ns = thread->fault_ns;
}

struct report {
    unsigned node;
    struct job_counters counters;
    struct job_activity activity;
};

_Static_assert(sizeof(struct report) <= THREAD_REPLY_SIZE, "a report fits a reply");

/* Lock held. */
static struct report own_report(void)
{
    struct transport_link_traffic traffic = transport_link_traffic();
    struct job_counters counters = {.messages = traffic.messages,
                                    .writes = traffic.writes,
                                    .bytes = traffic.bytes,
                                    .rdma_reassembled = traffic.reassembled,
                                    .posts = collective_node_local_posts(),
                                    .cpu_ns = arch_clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
    transport_rdma_count(&counters);
    coherence_count(&counters);
    process_migrate_count(&counters);
    struct job_activity activity = {.messages = counters.messages,
                                    .trips_home = counters.system_calls + counters.homecomings,
                                    .cpu_ns = counters.cpu_ns};
    transport_activity_read(&activity);
    coherence_read_activity(&activity);
    return (struct report){transport_node, counters, activity};
}

static void on_request(const struct transport_message *message)
{
    struct report report = own_report();
    collective_rpc_reply(message, &report, sizeof report);
}

void entry_job_metrics_open(void)
{
    transport_progress_handle(TRANSPORT_COUNTERS, sizeof(struct collective_rpc_header), on_request);
}

static void report_inside(void *argument)
{
    struct report *wanted = argument, report;
    if (wanted->node == transport_node) {
        transport_progress_lock();
        report = own_report();
        transport_progress_unlock();
    } else {
        collective_rpc(thread_self(), wanted->node, TRANSPORT_COUNTERS, NULL, 0);
        memcpy(&report, thread_self()->reply, sizeof report);
    }
    *wanted = report;
}

static struct report report_of(unsigned node)
{
    struct report report = {.node = node};
    entry_run(report_inside, &report);
    return report;
}

static void counters(unsigned node, struct job_counters *found)
{
    *found = report_of(node).counters;
}

static void activity(unsigned node, struct job_activity *found)
{
    *found = report_of(node).activity;
}

const struct job_metrics entry_job_metrics = {
    .thread_faults = thread_faults,
    .counters = counters,
    .activity = activity,
};
