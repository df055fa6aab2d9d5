#include "runtime/observe/stats_json.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/compiler.h"
#include "common/base/json.h"
#include "common/base/module.h"
#include "runtime/observe/reasons.h"
#include "runtime/sync/wait.h"
#include "runtime/topo/topo.h"

#define FORMAT_VERSION 1

static void print_node(struct base_json *json, unsigned node)
{
    struct job_counters counters = {0};
    _Static_assert(sizeof counters == 16 * sizeof(uint64_t), "a counter is not printed");
    if (job_current)
        job_current->metrics.counters(node, &counters);
    base_json_open(json, NULL, '{');
    base_json_count(json, "threads", observe_node_threads(node));
    base_json_count(json, "faults", counters.faults);
    base_json_count(json, "fault_ns", counters.fault_ns);
    base_json_count(json, "pages_in", counters.pages_in);
    base_json_count(json, "pages_prefetched", counters.prefetched);
    base_json_count(json, "pages_out", counters.pages_out);
    base_json_count(json, "messages", counters.messages);
    base_json_count(json, "posts", counters.posts);
    base_json_count(json, "writes", counters.writes);
    base_json_count(json, "bytes", counters.bytes);
    base_json_count(json, "arrivals", counters.arrivals);
    base_json_count(json, "system_calls", counters.system_calls);
    base_json_count(json, "homecomings", counters.homecomings);
    base_json_count(json, "cpu_ns", counters.cpu_ns);
    if (job_current && job_current->rdma) {
        base_json_count(json, "rdma_written", counters.rdma_written);
        base_json_count(json, "rdma_unstaged", counters.rdma_unstaged);
        base_json_count(json, "rdma_reassembled", counters.rdma_reassembled);
    }
    base_json_close(json, '}');
}

static void print_domain(struct base_json *json, const struct topo_domain *domain)
{
    base_json_open(json, NULL, '{');
    base_json_count(json, "node", domain->node);
    base_json_count(json, "cpus", domain->cpu_count);
    base_json_number(json, "numa_node", domain->numa_node, 0);
    base_json_count(json, "cache_kib", domain->cache_kib);
    base_json_close(json, '}');
}

static void print_code(struct base_json *json, const struct observe_code *code)
{
    char *symbol = base_module_symbol(code->module, code->offset);
    base_json_text(json, "module", code->module);
    base_json_address(json, "offset", code->offset);
    base_json_text(json, "symbol", symbol);
    free(symbol);
}

static void print_reason(struct base_json *json, const struct observe_reason *words)
{
    base_json_text(json, "decision", words->decision);
    base_json_text(json, "reason", words->reason);
}

static void print_if_known(struct base_json *json, const char *key, bool known, double number)
{
    base_json_number(json, key, known ? number : NAN, 0);
}

static void print_verdict(struct base_json *json, const struct observe_verdict *verdict)
{
    const struct policy_cache *cache = &verdict->cache;
    struct observe_reason words;
    observe_explain_loop(verdict, &words);
    print_reason(json, &words);
    base_json_count(json, "probes", verdict->probes);
    base_json_open(json, "speeds", '[');
    for (unsigned d = 0; d < verdict->domain_count; d++)
        base_json_format(json, NULL, "%.4g", verdict->speeds[d]);
    base_json_close(json, ']');
    print_if_known(json, "node", verdict->known && cache->node != POLICY_ALL_NODES, cache->node);
    print_if_known(json, "fault_period_ns", verdict->spans_nodes, cache->fault_period_ns);
    print_if_known(json, "break_even_ns", verdict->spans_nodes, cache->break_even_ns);
    base_json_flag(json, "hardware_counters", cache->counted.instructions > 0);
}

static void print_loop(struct base_json *json, const struct observe_loop *loop)
{
    base_json_open(json, NULL, '{');
    print_code(json, &loop->code);
    uint64_t executions = 0;
    base_json_open(json, "iterations", '[');
    for (unsigned node = 0; node < observe_node_count(); node++) {
        base_json_count(json, NULL, loop->work[node]->iterations);
        executions += loop->work[node]->executions;
    }
    base_json_close(json, ']');
    base_json_count(json, "calls", executions);
    pthread_mutex_lock(&loop->verdict->lock);
    print_verdict(json, loop->verdict);
    pthread_mutex_unlock(&loop->verdict->lock);
    base_json_close(json, '}');
}

static void print_region(struct base_json *json, const struct observe_region *region)
{
    struct observe_reason words;
    observe_explain_region(region, &words);
    base_json_open(json, NULL, '{');
    print_code(json, &region->code);
    base_json_count(json, "calls", region->calls->count);
    base_json_count(json, "time_ns", region->calls->ns);
    base_json_count(json, "team_size", region->calls->team_size);
    print_reason(json, &words);
    base_json_open(json, "loops", '[');
    for (const struct observe_loop *loop = region->loops; loop; loop = loop->code.next)
        print_loop(json, loop);
    base_json_close(json, ']');
    base_json_close(json, '}');
}

static void print_balance(struct base_json *json, const struct policy_balancer *balance)
{
    struct observe_reason words;
    observe_explain_balance(balance, &words);
    base_json_open(json, "balance", '{');
    print_reason(json, &words);
    base_json_count(json, "trials", policy_balancer_last_trial().trials);
    base_json_count(json, "team_size", balance->team.size);
    base_json_number(json, "efficiency", balance->team.efficiency, 3);
    base_json_number(json, "gain", balance->team.gain, 3);
    base_json_open(json, "cpus", '[');
    for (unsigned i = 0; i < balance->cpu_count; i++) {
        base_json_open(json, NULL, '{');
        base_json_count(json, "domain", balance->cpus[i].domain);
        base_json_count(json, "cpu", balance->cpus[i].number);
        base_json_format(json, "speed", "%.4g", balance->cpus[i].speed);
        base_json_count(json, "threads", balance->threads[i]);
        base_json_close(json, '}');
    }
    base_json_close(json, ']');
    base_json_close(json, '}');
}

static void print_shrinking(struct base_json *json, unsigned smallest)
{
    struct observe_reason words;
    observe_explain_shrinking(&words);
    base_json_open(json, "shrinking", '{');
    print_reason(json, &words);
    print_if_known(json, "team_size", smallest > 0, smallest);
    base_json_close(json, '}');
}

static void print_waiting(struct base_json *json, struct sync_wakeup wakeup)
{
    struct observe_reason words;
    observe_explain_waiting(&wakeup, &words);
    base_json_open(json, "waiting", '{');
    print_reason(json, &words);
    base_json_count(json, "spin_ns", wakeup.awake_ns);
    print_if_known(json, "wakeup_ns", wakeup.latency_ns > 0, (double)wakeup.latency_ns);
    base_json_close(json, '}');
}

static void print_placement(struct base_json *json, const struct policy_decision *decision,
                            struct observe_region *const *regions, size_t region_count)
{
    const struct policy_epoch *epoch = &decision->epoch;
    double break_even_ns = policy_prices_of_job().break_even_ns;
    struct observe_reason words = {0};
    observe_explain_decision(decision, &words);
    size_t region = 0;
    while (region < region_count && regions[region]->code.address != decision->region)
        region++;
    base_json_open(json, NULL, '{');
    base_json_open(json, "nodes", '[');
    JOB_NODES_FOR_EACH (node, &epoch->nodes)
        base_json_count(json, NULL, node);
    base_json_close(json, ']');
    print_if_known(json, "region", region < region_count, (double)region);
    base_json_number(json, "time_ns", epoch->wall_ns, 0);
    base_json_number(json, "one_node_ns", epoch->alone_ns, 0);
    base_json_number(json, "settling_ns", epoch->settling_ns, 0);
    base_json_number(json, "fault_period_ns", epoch->work_ns / epoch->faults, 0);
    print_if_known(json, "break_even_ns", break_even_ns > 0, break_even_ns);
    print_reason(json, &words);
    base_json_close(json, '}');
}

void observe_stats_print(FILE *out, const void *unused)
{
    (void)unused;
    struct base_json *json = &(struct base_json){.out = out};
    base_json_open(json, NULL, '{');
    base_json_count(json, "version", FORMAT_VERSION);
    base_json_text(json, "transport", !job_current ? NULL : job_current->rdma ? "rdma" : "tcp");
    base_json_open(json, "nodes", '[');
    for (unsigned node = 0; node < observe_node_count(); node++)
        print_node(json, node);
    base_json_close(json, ']');
    base_json_open(json, "domains", '[');
    for (unsigned d = 0; d < topo_domains()->count; d++)
        print_domain(json, &topo_domains()->items[d]);
    base_json_close(json, ']');

    if (policy_balancer_known())
        print_balance(json, policy_balancer_known());
    if (policy_team_may_be_cut())
        print_shrinking(json, policy_team_smallest_cut());
    if (sync_sleeps_by_the_clock())
        print_waiting(json, sync_wakeup_known());

    size_t count;
    struct observe_region **regions = observe_regions(&count);
    static struct policy_decision decisions[POLICY_DECISIONS];
    base_json_open(json, "placements", '[');
    for (unsigned i = 0, end = policy_governor_list(decisions); i < end; i++)
        print_placement(json, &decisions[i], regions, count);
    base_json_close(json, ']');
    base_json_open(json, "regions", '[');
    for (size_t i = 0; i < count; i++)
        print_region(json, regions[i]);
    base_json_close(json, ']');
    base_json_close(json, '}');
    free(regions);
}
