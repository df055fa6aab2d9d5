#include "node/collective/node_local.h"
#include "node/collective/rpc.h"
#include "node/entry/job.h"
#include "node/entry/run.h"
#include "node/process/migrate.h"
#include "node/transport/activity.h"

#include <string.h>

static void thread_faults(uint64_t *count, uint64_t *ns)
{
    const struct coherence_thread *thread = &thread_self()->dsm;
    *count = thread->faults;
    *ns = thread->fault_ns;
}

/* Lock held. */
static struct job_counters own_counters(void)
{
    struct transport_link_traffic traffic = transport_link_traffic();
    struct job_counters counters = {.messages = traffic.messages,
                                    .bytes = traffic.bytes,
                                    .posts = collective_node_local_posts(),
                                    .cpu_ns = arch_raw_clock_ns(CLOCK_PROCESS_CPUTIME_ID)};
    coherence_count(&counters);
    process_migrate_count(&counters);
    return counters;
}

static struct job_activity own_activity(void)
{
    struct job_counters counters = own_counters();
    struct job_activity activity = {.messages = counters.messages,
                                    .errands = counters.system_calls + counters.homecomings,
                                    .cpu_ns = counters.cpu_ns};
    transport_activity_read(&activity);
    coherence_read_activity(&activity);
    return activity;
}

union report {
    struct job_counters counters;
    struct job_activity activity;
};

_Static_assert(sizeof(union report) <= THREAD_REPLY_SIZE, "a report fits a reply");

/* Lock held. */
static union report own_report(uint32_t kind)
{
    union report report = {0};
    if (kind == TRANSPORT_COUNTERS)
        report.counters = own_counters();
    else
        report.activity = own_activity();
    return report;
}

static void on_request(const struct transport_message *message)
{
    union report report = own_report(message->kind);
    collective_rpc_reply(message, &report, sizeof report);
}

void entry_job_metrics_open(void)
{
    transport_progress_handle(TRANSPORT_ACTIVITY, sizeof(struct collective_rpc_header), on_request);
    transport_progress_handle(TRANSPORT_COUNTERS, sizeof(struct collective_rpc_header), on_request);
}

struct request {
    unsigned node;
    enum transport_kind kind;
    void *to;
    size_t size;
};

static void report_inside(void *argument)
{
    struct request request = *(const struct request *)argument;
    struct thread *thread = thread_self();
    union report report;
    if (request.node == transport_node) {
        transport_progress_lock();
        report = own_report(request.kind);
        transport_progress_unlock();
    } else {
        collective_rpc(thread, request.node, request.kind, NULL, 0);
        memcpy(&report, thread->reply, sizeof report);
    }
    memcpy(request.to, &report, request.size);
}

static void counters(unsigned node, struct job_counters *found)
{
    entry_run(report_inside, &(struct request){node, TRANSPORT_COUNTERS, found, sizeof *found});
}

static void activity(unsigned node, struct job_activity *found)
{
    entry_run(report_inside, &(struct request){node, TRANSPORT_ACTIVITY, found, sizeof *found});
}

const struct job_metrics entry_job_metrics = {
    .thread_faults = thread_faults,
    .counters = counters,
    .activity = activity,
};
