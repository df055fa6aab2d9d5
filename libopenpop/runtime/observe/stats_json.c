#include "runtime/observe/stats_json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/compiler.h"
#include "common/base/file.h"
#include "common/base/json.h"
#include "common/base/module.h"
#include "runtime/observe/reasons.h"
#include "runtime/sync/wait.h"
#include "runtime/topo/topo.h"

#define FORMAT_VERSION 1

static const char *comma(size_t index)
{
    return index > 0 ? "," : "";
}

static void print_nodes(FILE *out)
{
    base_file_print(out, "  \"nodes\": [");
    for (unsigned node = 0; node < observe_node_count(); node++) {
        struct job_counters counters = {0};
        if (job_current)
            job_current->metrics.counters(node, &counters);
        const struct {
            const char *name;
            uint64_t value;
        } fields[] = {
            {"faults", counters.faults},
            {"fault_ns", counters.fault_ns},
            {"pages_in", counters.pages_in},
            {"pages_prefetched", counters.prefetched},
            {"pages_out", counters.pages_out},
            {"messages", counters.messages},
            {"posts", counters.posts},
            {"bytes", counters.bytes},
            {"arrivals", counters.arrivals},
            {"system_calls", counters.system_calls},
            {"homecomings", counters.homecomings},
            {"cpu_ns", counters.cpu_ns},
        };
        _Static_assert(BASE_COUNT(fields) * sizeof(uint64_t) == sizeof counters, "a counter is not printed");
        base_file_print(out, "%s\n    {\"threads\": %" PRIu64, comma(node), observe_node_threads(node));
        for (size_t i = 0; i < BASE_COUNT(fields); i++)
            base_file_print(out, ", \"%s\": %" PRIu64, fields[i].name, fields[i].value);
        base_file_print(out, "}");
    }
    base_file_print(out, "\n  ],\n");
}

static void print_domains(FILE *out)
{
    const struct topo_domains *domains = topo_domains();
    base_file_print(out, "  \"domains\": [");
    for (unsigned d = 0; d < domains->count; d++) {
        const struct topo_domain *domain = &domains->items[d];
        base_file_print(out, "%s\n    {\"node\": %u, \"cpus\": %u, \"numa_node\": %d, \"cache_kib\": %u}",
                        comma(d), domain->node, domain->cpu_count, domain->numa_node, domain->cache_kib);
    }
    base_file_print(out, "\n  ],\n");
}

static void print_code(FILE *out, const struct observe_code *code)
{
    char *symbol = base_module_symbol(code->module, code->offset);
    base_file_print(out, "\"module\": ");
    base_json_print_text(out, code->module);
    base_file_print(out, ", \"offset\": \"0x%" PRIxPTR "\", \"symbol\": ", code->offset);
    base_json_print_text(out, symbol);
    free(symbol);
}

static void print_words(FILE *out, const struct observe_reason *words)
{
    base_file_print(out, "\"decision\": \"%s\", \"reason\": ", words->decision);
    base_json_print_text(out, words->reason);
}

static void print_time(FILE *out, const char *name, bool known, double ns)
{
    if (known && isfinite(ns))
        base_file_print(out, ", \"%s\": %.0f", name, ns);
    else
        base_file_print(out, ", \"%s\": null", name);
}

static void print_verdict(FILE *out, const struct observe_verdict *verdict)
{
    const struct policy_cache *cache = &verdict->cache;
    struct observe_reason words;
    observe_explain_loop(verdict, &words);
    print_words(out, &words);
    base_file_print(out, ",\n        \"probes\": %" PRIu64 ", \"speeds\": [", verdict->probes);
    for (unsigned d = 0; d < verdict->domain_count; d++)
        base_file_print(out, "%s%.4g", d > 0 ? ", " : "", verdict->speeds[d]);
    if (verdict->known && cache->node != POLICY_ALL_NODES)
        base_file_print(out, "], \"node\": %d", cache->node);
    else
        base_file_print(out, "], \"node\": null");
    print_time(out, "fault_period_ns", verdict->spans_nodes, cache->fault_period_ns);
    print_time(out, "break_even_ns", verdict->spans_nodes, cache->break_even_ns);
    base_file_print(out, ", \"hardware_counters\": %s", cache->counted.instructions > 0 ? "true" : "false");
}

static void print_loop(FILE *out, const struct observe_loop *loop)
{
    base_file_print(out, "\n       {");
    print_code(out, &loop->code);
    uint64_t executions = 0;
    base_file_print(out, ",\n        \"iterations\": [");
    for (unsigned node = 0; node < observe_node_count(); node++) {
        base_file_print(out, "%s%" PRIu64, node > 0 ? ", " : "", atomic_load(&loop->work[node]->iterations));
        executions += atomic_load(&loop->work[node]->executions);
    }
    base_file_print(out, "], \"calls\": %" PRIu64 ",\n        ", executions);
    pthread_mutex_lock(&loop->verdict->lock);
    print_verdict(out, loop->verdict);
    pthread_mutex_unlock(&loop->verdict->lock);
    base_file_print(out, "}");
}

/* The list has the newest first. */
static void print_loops(FILE *out, const struct observe_code *newest)
{
    for (const struct observe_code *printed = NULL; printed != newest;) {
        const struct observe_code *code = newest;
        while (code->next != printed)
            code = code->next;
        base_file_print(out, "%s", printed ? "," : "");
        print_loop(out, (const struct observe_loop *)code);
        printed = code;
    }
}

static void print_region(FILE *out, const struct observe_region *region)
{
    const struct observe_calls *calls = region->calls;
    struct observe_reason words;
    observe_explain_region(region, &words);
    base_file_print(out, "\n    {");
    print_code(out, &region->code);
    base_file_print(
        out, ",\n     \"calls\": %" PRIu64 ", \"time_ns\": %" PRIu64 ", \"team_size\": %" PRIu64 ",\n     ",
        atomic_load(&calls->count), atomic_load(&calls->ns), atomic_load(&calls->team_size));
    print_words(out, &words);
    base_file_print(out, ",\n     \"loops\": [");
    print_loops(out, atomic_load(&region->loops));
    base_file_print(out, "]}");
}

static void print_balance(FILE *out)
{
    const struct policy_balancer *balance = policy_balancer_known();
    if (!balance)
        return;
    struct observe_reason words;
    observe_explain_balance(balance, &words);
    base_file_print(out, "  \"balance\": {");
    print_words(out, &words);
    base_file_print(out, ",\n    \"trials\": %u", policy_balancer_last_trial().trials);
    base_file_print(out, ", \"team_size\": %u, \"efficiency\": %.3f, \"gain\": %.3f, \"cpus\": [",
                    balance->team.size, balance->team.efficiency, balance->team.gain);
    for (unsigned i = 0; i < balance->cpu_count; i++)
        base_file_print(out, "%s\n      {\"domain\": %u, \"cpu\": %u, \"speed\": %.4g, \"threads\": %u}",
                        comma(i), balance->cpus[i].domain, balance->cpus[i].number, balance->cpus[i].speed,
                        balance->threads[i]);
    base_file_print(out, "]},\n");
}

static void print_shrinking(FILE *out)
{
    if (!policy_team_may_be_cut())
        return;
    struct observe_reason words;
    observe_explain_shrinking(&words);
    base_file_print(out, "  \"shrinking\": {");
    print_words(out, &words);
    if (policy_team_smallest_cut())
        base_file_print(out, ", \"team_size\": %u},\n", policy_team_smallest_cut());
    else
        base_file_print(out, ", \"team_size\": null},\n");
}

static void print_waiting(FILE *out)
{
    if (!sync_sleeps_by_the_clock())
        return;
    struct sync_wakeup wakeup = sync_wakeup_known();
    struct observe_reason words;
    observe_explain_waiting(&wakeup, &words);
    base_file_print(out, "  \"waiting\": {");
    print_words(out, &words);
    print_time(out, "spin_ns", true, (double)wakeup.awake_ns);
    print_time(out, "wakeup_ns", wakeup.latency_ns > 0, (double)wakeup.latency_ns);
    base_file_print(out, "},\n");
}

static void print_region_number(FILE *out, struct observe_region *const *regions, size_t count,
                                const void *region)
{
    size_t number = 0;
    while (number < count && regions[number]->code.address != region)
        number++;
    if (number < count)
        base_file_print(out, "%zu", number);
    else
        base_file_print(out, "null");
}

static void print_placements(FILE *out, struct observe_region *const *regions, size_t region_count)
{
    static struct policy_decision decisions[POLICY_DECISIONS];
    unsigned count = policy_governor_list(decisions);
    base_file_print(out, "  \"placements\": [");
    for (unsigned i = 0; i < count; i++) {
        const struct policy_epoch *epoch = &decisions[i].epoch;
        struct observe_reason words = {0};
        observe_explain_decision(&decisions[i], &words);
        base_file_print(out, "%s\n    {\"nodes\": [", comma(i));
        for (uint64_t nodes = epoch->nodes; nodes; nodes &= nodes - 1)
            base_file_print(out, "%s%d", nodes == epoch->nodes ? "" : ", ", __builtin_ctzll(nodes));
        base_file_print(out, "], \"region\": ");
        print_region_number(out, regions, region_count, decisions[i].region);
        print_time(out, "time_ns", true, epoch->wall_ns);
        print_time(out, "one_node_ns", true, epoch->alone_ns);
        print_time(out, "settling_ns", true, epoch->settling_ns);
        print_time(out, "fault_period_ns", true, epoch->work_ns / epoch->faults);
        print_time(out, "break_even_ns", policy_prices_of_job().break_even_ns > 0,
                   policy_prices_of_job().break_even_ns);
        base_file_print(out, ",\n     ");
        print_words(out, &words);
        base_file_print(out, "}");
    }
    base_file_print(out, "\n  ],\n");
}

void observe_stats_print(FILE *out, const void *unused)
{
    (void)unused;
    base_file_print(out, "{\n  \"version\": %d,\n", FORMAT_VERSION);
    if (job_current)
        base_file_print(out, "  \"transport\": \"%s\",\n", job_current->rdma ? "rdma" : "tcp");
    else
        base_file_print(out, "  \"transport\": null,\n");
    print_nodes(out);
    print_domains(out);
    print_balance(out);
    print_shrinking(out);
    print_waiting(out);
    size_t count;
    struct observe_region **regions = observe_regions(&count);
    print_placements(out, regions, count);
    base_file_print(out, "  \"regions\": [");
    for (size_t i = 0; i < count; i++) {
        base_file_print(out, "%s", comma(i));
        print_region(out, regions[i]);
    }
    base_file_print(out, "\n  ]\n}\n");
    free(regions);
}
