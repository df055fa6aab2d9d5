#include "runtime/policy/activity.h"

#include "common/base/compiler.h"
#include "runtime/heap/apart.h"

#define SINGLE_NODES 8
/* Less work than this in a window is rounding, or a thread that only waits. */
#define IDLE_NS 20000

void policy_activity_init(struct policy_activity *activity, unsigned node_count, policy_activity_reader *read)
{
    *activity =
        (struct policy_activity){.read = read,
                                 .readings = heap_alloc_apart(node_count * sizeof *activity->readings),
                                 .since = heap_alloc_apart(node_count * sizeof *activity->since)};
}

/* Times are converted from cycles, so a later one can be a little smaller. */
static uint64_t growth(uint64_t before, uint64_t now, double scale)
{
    return (uint64_t)((double)(now - BASE_MIN(before, now)) * scale);
}

static struct job_activity difference(const struct job_activity *before, const struct job_activity *now,
                                      double scale, double cpu_scale)
{
    return (struct job_activity){.work_ns = growth(before->work_ns, now->work_ns, scale * cpu_scale),
                                 .busy_ns = growth(before->busy_ns, now->busy_ns, scale),
                                 .cpu_ns = growth(before->cpu_ns, now->cpu_ns, scale * cpu_scale),
                                 .faults = growth(before->faults, now->faults, scale),
                                 .messages = growth(before->messages, now->messages, scale),
                                 .trips_home = growth(before->trips_home, now->trips_home, scale),
                                 .fault_ns = growth(before->fault_ns, now->fault_ns, scale),
                                 .pages = growth(before->pages, now->pages, scale),
                                 .new_pages = growth(before->new_pages, now->new_pages, scale)};
}

static unsigned middle_of(const struct job_nodes *stratum)
{
    unsigned node = job_nodes_first(stratum);
    for (unsigned left = job_nodes_count(stratum) / 2; left > 0; left--)
        node = job_nodes_from(stratum, node + 1);
    return node;
}

static void read_stratum(struct policy_activity *activity, const struct policy_job *job,
                         const struct job_nodes *stratum, uint64_t now_ns)
{
    unsigned asked = middle_of(stratum);
    struct policy_reading before = activity->readings[asked], *reading = &activity->readings[asked];
    activity->read(asked, &reading->totals);
    reading->at_ns = now_ns;
    /* While another node stood for it, this one may have worked for many windows. */
    double scale =
        asked < SINGLE_NODES ? 1 : (double)(now_ns - activity->at_ns) / (double)(now_ns - before.at_ns);
    JOB_NODES_FOR_EACH (node, stratum) {
        double cpu_scale = (double)job->nodes[node].cpus / BASE_MAX(job->nodes[asked].cpus, 1);
        activity->since[node] = difference(&before.totals, &reading->totals, scale, cpu_scale);
        if (activity->since[node].work_ns > IDLE_NS)
            job_nodes_add(&activity->working, node);
    }
}

void policy_activity_read(struct policy_activity *activity, const struct policy_job *job,
                          const struct job_nodes *nodes, uint64_t now_ns)
{
    struct job_nodes wanted = activity->working;
    job_nodes_join(&wanted, nodes);
    job_nodes_add(&wanted, 0);
    activity->working = (struct job_nodes){0};
    for (unsigned node = 0; node < job->node_count;) {
        struct job_nodes stratum = {0};
        for (unsigned end = BASE_MIN(node < SINGLE_NODES ? node + 1 : 2 * node, job->node_count); node < end;
             node++) {
            activity->since[node] = (struct job_activity){0};
            if (job_nodes_has(&wanted, node))
                job_nodes_add(&stratum, node);
        }
        if (!job_nodes_is_empty(&stratum))
            read_stratum(activity, job, &stratum, now_ns);
    }
    activity->at_ns = now_ns;
}
