#include "runtime/policy/cache.h"

#include <math.h>

#include "common/base/compiler.h"

/* What a moving average keeps of its past with each new execution. */
#define MEMORY 0.7
/* Speeds this close count as equal, and weights this close to the plan's leave it alone. */
#define DEAD_BAND 1.06
/* A plan does not fit if its slowest thread takes this much longer than the average one. */
#define IMBALANCE 1.08
/* A loop that has fallen back returns only at this multiple of the break-even. */
#define RETURN_MARGIN 2
/* A domain's computing time is lost in the noise of its faults below this part of its time. */
#define LEAST_WORK_SHARE 0.1

/* A plan whose slowest thread takes this much longer than the average one gets a tail. */
#define SLIGHT_IMBALANCE 1.02
/* A probe whose iterations differ this much from the loop's average predicts nothing. */
#define UNTYPICAL 1.4
/* Dynamic chunks move data. A loop gets a tail, or a pool, only if faults take less than this share of its
 * time. */
#define TAIL_FAULT_SHARE 0.03
#define POOL_FAULT_SHARE 0.1

/* In units of policy_overhead_ns: the least time worth saving, a long loop, and the time between two
 * measurements. */
#define WORTHWHILE 4
#define LONG_LOOP 64
#define LEASE_LENGTH 200

/* Measured executions of a new plan before its first lease. */
#define CHECKS 2
/* A plan is dropped if it does not fit so many times in a row. */
#define MOST_MISFITS 2
/* After so many dropped plans in a row, the loop uses a pool. */
#define MOST_FAILURES 2
/* Two buffers that swap roles take two executions to settle. */
#define PROBES_TO_FALL_BACK 3
#define FIRST_PATIENCE 16
#define MAX_PATIENCE 4096

static bool may_fall_back(const struct policy_machine *machine)
{
    return !machine->spread && policy_spans_nodes(machine);
}

static bool differ(double a, double b, double factor)
{
    return a > b * factor || b > a * factor;
}

static unsigned working_threads(const struct policy_cache *cache, const struct policy_machine *machine)
{
    return policy_share_of(machine, cache->weights, 0, 0).takers;
}

static void enter(struct policy_cache *cache, enum policy_mode mode)
{
    cache->mode = mode;
    cache->age = 0;
    cache->misfits = 0;
    cache->has_tail = false;
    cache->tail_faults = false;
}

uint64_t policy_cache_size(const struct policy_machine *machine)
{
    return sizeof(struct policy_cache) + machine->domain_count * (2 * sizeof(double) + 2 * sizeof(uint32_t));
}

void policy_cache_init(struct policy_cache *cache, const struct policy_machine *machine)
{
    *cache = (struct policy_cache){
        .node = POLICY_ALL_NODES, .fault_period_ns = INFINITY, .patience = FIRST_PATIENCE};
    cache->break_even_ns = policy_break_even_ns(machine, &cache->traffic);
    cache->speeds = (double *)(cache + 1);
    cache->costs = cache->speeds + machine->domain_count;
    cache->weights = (uint32_t *)(cache->costs + machine->domain_count);
    cache->candidate = cache->weights + machine->domain_count;
    for (unsigned d = 0; d < machine->domain_count; d++) {
        cache->costs[d] = 1;
        cache->speeds[d] = machine->speeds ? machine->speeds[d] : 1;
    }
    policy_weigh(machine, cache->speeds, cache->node, cache->weights);
    enter(cache, machine->speeds && !may_fall_back(machine) ? POLICY_PLAN : POLICY_PROBE);
}

unsigned policy_cache_lease(const struct policy_cache *cache, const struct policy_machine *machine,
                            uint64_t count)
{
    if (cache->mode == POLICY_PROBE || cache->age < CHECKS || cache->misfits > 0)
        return 0;
    double execution_ns = cache->iteration_ns * (double)count / working_threads(cache, machine);
    /* Busy nodes answer far more slowly than at the start. Reporting costs about as much as setting up. */
    double overhead_ns = BASE_MAX((double)policy_overhead_ns(machine), 2 * cache->setup_ns);
    double lease = LEASE_LENGTH * overhead_ns / (execution_ns + 1);
    return (unsigned)BASE_MIN(lease, POLICY_MAX_LEASE);
}

static double cost_of(const struct policy_sample *sample)
{
    return (double)policy_sample_work_ns(sample) / (double)sample->iterations;
}

/* Faults also cost time that no meter shows: signals, cold caches, and serving the other nodes. */
static bool shows_speeds(const struct policy_machine *machine, const struct policy_sample *samples)
{
    if (policy_sample_total(machine, samples).faults == 0)
        return true;
    for (unsigned d = 0; d < machine->domain_count; d++) {
        uint64_t work_ns = policy_sample_work_ns(&samples[d]);
        bool too_noisy = (double)work_ns < LEAST_WORK_SHARE * (double)samples[d].busy_ns ||
                         work_ns < WORTHWHILE * policy_overhead_ns(machine) * machine->domains[d].threads;
        if (samples[d].iterations > 0 && too_noisy)
            return false;
    }
    return true;
}

/* Only ratios count, as the work of an iteration may change from one execution to the next. So the samples
 * are scaled to the known costs of the domains that took part. */
static void learn_speeds(struct policy_cache *cache, const struct policy_machine *machine,
                         const struct policy_sample *samples, double evidence)
{
    if (machine->speeds || !shows_speeds(machine, samples))
        return;
    double known = 0;
    double seen = 0;
    for (unsigned d = 0; d < machine->domain_count; d++) {
        if (samples[d].iterations == 0)
            continue;
        known += cache->costs[d];
        seen += cost_of(&samples[d]);
    }
    cache->evidence = cache->evidence * (1 - (1 - MEMORY) * evidence) + evidence;
    for (unsigned d = 0; d < machine->domain_count; d++) {
        if (samples[d].iterations == 0)
            continue;
        cache->costs[d] +=
            (cost_of(&samples[d]) * known / seen - cache->costs[d]) * evidence / cache->evidence;
        cache->speeds[d] = 1 / cache->costs[d];
    }
}

static void level_weights(const struct policy_machine *machine, uint32_t *weights, bool all)
{
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (weights[d] > 0 && (all || !differ(weights[d], POLICY_FULL_WEIGHT, DEAD_BAND)))
            weights[d] = POLICY_FULL_WEIGHT;
}

static bool candidate_differs(const struct policy_cache *cache, const struct policy_machine *machine,
                              double factor)
{
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (differ(cache->candidate[d], cache->weights[d], factor))
            return true;
    return false;
}

static void revise_weights(struct policy_cache *cache, const struct policy_machine *machine)
{
    policy_weigh(machine, cache->speeds, cache->node, cache->candidate);
    if (!machine->speeds && cache->brief)
        level_weights(machine, cache->candidate, true);
    if (!candidate_differs(cache, machine, DEAD_BAND))
        return;
    if (!machine->speeds)
        level_weights(machine, cache->candidate, false);
    for (unsigned d = 0; d < machine->domain_count; d++)
        cache->weights[d] = cache->candidate[d];
    cache->changed = true;
}

static bool thrashes(const struct policy_machine *machine, const struct policy_sample *sample, double margin)
{
    return policy_cost_thrashes(&machine->prices, (double)policy_sample_work_ns(sample) / margin,
                                (double)sample->faults, (double)sample->fault_ns);
}

/* With `afresh`, forgets the faults so far. */
static void learn_faults(struct policy_cache *cache, const struct policy_machine *machine,
                         const struct policy_sample *total, bool afresh)
{
    struct policy_sample *past = &cache->traffic;
    double kept = afresh ? 0 : MEMORY;
    *past = (struct policy_sample){.busy_ns = (uint64_t)(kept * (double)past->busy_ns),
                                   .faults = (uint64_t)(kept * (double)past->faults),
                                   .fault_ns = (uint64_t)(kept * (double)past->fault_ns)};
    policy_sample_add(past, total);
    cache->fault_period_ns = policy_fault_period_ns(past);
    cache->break_even_ns = policy_break_even_ns(machine, past);
}

static void use_node(struct policy_cache *cache, const struct policy_machine *machine, int node)
{
    cache->node = node;
    revise_weights(cache, machine);
}

static int fallback_node(struct policy_cache *cache, const struct policy_machine *machine)
{
    if (cache->node != POLICY_ALL_NODES)
        return cache->node;
    cache->criterion = policy_node_criterion(machine, &cache->counted);
    return (int)policy_best_node(machine, cache->speeds, cache->criterion);
}

/* A first transfer flows away from the home node. The nodes contend for pages only if that one faults too. */
static bool home_thrashes(const struct policy_machine *machine, const struct policy_sample *samples)
{
    struct policy_sample home = {0};
    unsigned node = policy_home_node(machine);
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (machine->domains[d].node == node)
            policy_sample_add(&home, &samples[d]);
    return thrashes(machine, &home, 1);
}

static int node_after_probe(struct policy_cache *cache, const struct policy_machine *machine,
                            const struct policy_sample *samples)
{
    struct policy_sample total = policy_sample_total(machine, samples);
    if (total.instructions > 0)
        cache->counted = total;
    bool first = cache->age == 0;
    learn_faults(cache, machine, &total, cache->age <= 1);
    bool fell_back = cache->node != POLICY_ALL_NODES && cache->probes > 2;
    bool costly = fell_back ? thrashes(machine, &total, RETURN_MARGIN)
                            : thrashes(machine, &total, 1) && thrashes(machine, &cache->traffic, 1);
    cache->settling = costly && first && !fell_back && !home_thrashes(machine, samples);
    if (!costly || cache->settling || !may_fall_back(machine))
        return POLICY_ALL_NODES;
    return fallback_node(cache, machine);
}

static bool has_several_domains(const struct policy_cache *cache, const struct policy_machine *machine)
{
    unsigned working = 0;
    for (unsigned d = 0; d < machine->domain_count; d++)
        working += cache->weights[d] > 0;
    return working > 1;
}

/* The time of an iteration in the first domain that worked. */
static double home_cost(const struct policy_machine *machine, const struct policy_sample *samples)
{
    for (unsigned d = 0; d < machine->domain_count; d++)
        if (samples[d].iterations > 0)
            return cost_of(&samples[d]);
    return 0;
}

uint64_t policy_cache_probed(struct policy_cache *cache, const struct policy_machine *machine,
                             const struct policy_sample *samples, uint64_t left)
{
    if (cache->mode == POLICY_PROBE) {
        learn_speeds(cache, machine, samples, machine->probe_share);
        use_node(cache, machine, node_after_probe(cache, machine, samples));
    }
    cache->probes++;
    cache->probe_ns = home_cost(machine, samples);
    if (machine->speeds || cache->node != POLICY_ALL_NODES)
        return left;
    /* Within one domain there is no ratio to apply, and during a first transfer it would mislead. */
    return cache->settling || !has_several_domains(cache, machine) ? 0 : left / 2;
}

static double mean_work_ns(const struct policy_cache *cache, const struct policy_machine *machine,
                           const struct policy_sample *total)
{
    return (double)policy_sample_work_ns(total) / working_threads(cache, machine);
}

/* Given speeds, and the schedule of a fallback, are the user's choice. */
static bool may_choose_split(const struct policy_cache *cache, const struct policy_machine *machine)
{
    return !machine->speeds && cache->node == POLICY_ALL_NODES;
}

static bool chunks_are_cheap(const struct policy_cache *cache, const struct policy_machine *machine,
                             const struct policy_sample *total, double fault_share)
{
    return may_choose_split(cache, machine) &&
           (double)total->fault_ns < fault_share * (double)total->busy_ns &&
           mean_work_ns(cache, machine, total) > LONG_LOOP * (double)policy_overhead_ns(machine);
}

/* No fixed split fits if the iterations differ, or the cores of one domain do. */
static bool no_split_would_fit(const struct policy_cache *cache, const struct policy_machine *machine,
                               const struct policy_sample *samples, uint64_t slowest_ns)
{
    struct policy_sample total = policy_sample_total(machine, samples);
    return chunks_are_cheap(cache, machine, &total, POOL_FAULT_SHARE) &&
           (differ(cache->probe_ns, home_cost(machine, samples), UNTYPICAL) ||
            (double)slowest_ns > IMBALANCE * IMBALANCE * mean_work_ns(cache, machine, &total));
}

static void end_probe(struct policy_cache *cache, const struct policy_machine *machine,
                      const struct policy_sample *samples, uint64_t slowest_ns)
{
    revise_weights(cache, machine);
    cache->misfits = no_split_would_fit(cache, machine, samples, slowest_ns) ? cache->misfits + 1 : 0;
    unsigned least = cache->node == POLICY_ALL_NODES ? 2 : PROBES_TO_FALL_BACK;
    if (cache->misfits >= MOST_MISFITS)
        enter(cache, POLICY_POOL);
    else if (cache->age >= machine->probe_count ||
             (cache->age >= least && !cache->changed && cache->misfits == 0))
        enter(cache, POLICY_PLAN);
    cache->changed = false;
}

static void probe_again(struct policy_cache *cache, const struct policy_machine *machine)
{
    /* After a real change the old speeds only mislead. After mere noise they beat a few fresh samples. */
    policy_weigh(machine, cache->speeds, cache->node, cache->candidate);
    if (candidate_differs(cache, machine, DEAD_BAND * DEAD_BAND))
        cache->evidence = 0;
    enter(cache, POLICY_PROBE);
}

/* Each retry waits twice as long, so that a loop that never changes pays ever less for them. */
static void retry_when_due(struct policy_cache *cache, const struct policy_machine *machine)
{
    if (cache->age < cache->patience)
        return;
    cache->patience = BASE_MIN(2 * cache->patience, MAX_PATIENCE);
    probe_again(cache, machine);
}

static bool is_unbalanced(const struct policy_cache *cache, const struct policy_machine *machine,
                          const struct policy_sample *total, uint64_t slowest_ns)
{
    double mean_ns = mean_work_ns(cache, machine, total);
    return may_choose_split(cache, machine) && (double)slowest_ns > IMBALANCE * mean_ns &&
           (double)slowest_ns > mean_ns + WORTHWHILE * (double)policy_overhead_ns(machine);
}

/* Faults over a whole execution count for more than any probe. The first execution of a plan moves the data,
 * so it is not judged. If a fallback to another node still faults, serial code takes its data home between
 * executions. */
static bool plan_thrashes(struct policy_cache *cache, const struct policy_machine *machine,
                          const struct policy_sample *total)
{
    if (cache->age == 1 || cache->node == (int)policy_home_node(machine))
        return false;
    if (cache->node == POLICY_ALL_NODES)
        learn_faults(cache, machine, total, cache->age == 2);
    cache->settling = false;
    return may_fall_back(machine) && thrashes(machine, total, 1);
}

/* False if the tail may have caused the execution's faults, which then say nothing of the plan. */
static bool revise_tail(struct policy_cache *cache, const struct policy_machine *machine,
                        const struct policy_sample *total, uint64_t slowest_ns)
{
    bool cheap = chunks_are_cheap(cache, machine, total, TAIL_FAULT_SHARE);
    if (cache->has_tail && !cheap) {
        cache->has_tail = false;
        cache->tail_faults = total->faults > 0;
        return false;
    }
    cache->has_tail |= cheap && !cache->tail_faults &&
                       (double)slowest_ns > SLIGHT_IMBALANCE * mean_work_ns(cache, machine, total);
    return true;
}

static void check_plan(struct policy_cache *cache, const struct policy_machine *machine,
                       const struct policy_sample *total, uint64_t slowest_ns)
{
    if (!revise_tail(cache, machine, total, slowest_ns))
        return;
    bool thrashing = plan_thrashes(cache, machine, total);
    if (!thrashing && !is_unbalanced(cache, machine, total, slowest_ns)) {
        cache->misfits = 0;
        cache->failures = 0;
        if (cache->node != POLICY_ALL_NODES)
            retry_when_due(cache, machine);
    } else if (++cache->misfits < MOST_MISFITS) {
        return;
    } else if (thrashing) {
        bool first = cache->node == POLICY_ALL_NODES;
        use_node(cache, machine, first ? fallback_node(cache, machine) : (int)policy_home_node(machine));
        enter(cache, POLICY_PLAN);
    } else if (++cache->failures < MOST_FAILURES) {
        probe_again(cache, machine);
    } else {
        enter(cache, POLICY_POOL);
    }
}

/* A pool moves data about, so across nodes it can cost more than the imbalance that it removes. */
static void check_pool(struct policy_cache *cache, const struct policy_machine *machine,
                       const struct policy_sample *total)
{
    learn_faults(cache, machine, total, cache->age == 1);
    if (cache->age > 1 && thrashes(machine, &cache->traffic, 1))
        probe_again(cache, machine);
    else
        retry_when_due(cache, machine);
}

void policy_cache_finished(struct policy_cache *cache, const struct policy_machine *machine,
                           enum policy_mode mode, const struct policy_sample *samples, uint64_t slowest_ns)
{
    struct policy_sample total = policy_sample_total(machine, samples);
    if (mode != cache->mode || total.iterations == 0)
        return;
    unsigned threads = working_threads(cache, machine);
    cache->iteration_ns = (double)total.busy_ns / (double)total.iterations;
    cache->brief = policy_sample_work_ns(&total) / threads < WORTHWHILE * policy_overhead_ns(machine);
    cache->setup_ns += (1 - MEMORY) * ((double)total.setup_ns / threads - cache->setup_ns);
    cache->age += cache->age < UINT32_MAX;
    learn_speeds(cache, machine, samples, 1);
    if (mode == POLICY_PROBE)
        end_probe(cache, machine, samples, slowest_ns);
    else if (mode == POLICY_PLAN)
        check_plan(cache, machine, &total, slowest_ns);
    else
        check_pool(cache, machine, &total);
}

bool policy_cache_outcome(const struct policy_cache *cache, const struct policy_machine *machine,
                          struct policy_outcome *outcome)
{
    outcome->node = cache->node;
    outcome->criterion = cache->criterion;
    /* A loop that runs once never settles, and a probe's tail of chunks serves it better than a guess. */
    outcome->mode = cache->node != POLICY_ALL_NODES ? POLICY_PLAN
                    : cache->misfits > 0            ? POLICY_PROBE
                                                    : cache->mode;
    for (unsigned d = 0; d < machine->domain_count; d++)
        outcome->speeds[d] = cache->brief ? 1 : cache->speeds[d];
    return cache->iteration_ns > 0;
}

void policy_cache_assume_speed(struct policy_cache *cache, unsigned domain, double speed)
{
    cache->speeds[domain] = speed;
    cache->costs[domain] = 1 / speed;
}

static bool may_use_only(const struct policy_machine *machine, int node)
{
    for (unsigned d = 0; d < machine->domain_count; d++)
        if ((int)machine->domains[d].node == node && machine->domains[d].threads > 0)
            return may_fall_back(machine);
    return false;
}

void policy_cache_resume(struct policy_cache *cache, const struct policy_machine *machine,
                         const struct policy_outcome *outcome)
{
    if (outcome->node != POLICY_ALL_NODES && !may_use_only(machine, outcome->node))
        return;
    for (unsigned d = 0; d < machine->domain_count; d++)
        policy_cache_assume_speed(cache, d, outcome->speeds[d]);
    cache->evidence = 1;
    cache->criterion = outcome->criterion;
    cache->resumed = true;
    use_node(cache, machine, outcome->node);
    cache->changed = false;
    enter(cache, outcome->node == POLICY_ALL_NODES ? outcome->mode : POLICY_PLAN);
}
