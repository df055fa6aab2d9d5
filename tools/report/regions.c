#include "tools/report/regions.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/report/table.h"

#define MOST_REGIONS 16384
#define MOST_SHARES 262144
#define MOST_DECISIONS 4096
/* In place of a function. */
#define WHOLE UINT64_MAX

/* One thread in one domain in one region. */
struct share {
    uint64_t function, thread, domain;
    unsigned node;
    double calls, ns, barrier_ns;
};

/* One node in one region. */
struct node_time {
    uint64_t function, node;
    double busy_ns, barrier_ns;
    double busy_fault_ns, barrier_fault_ns;
};

static struct table all = TABLE_OF(struct region, 1, MOST_REGIONS);
static struct table shares = TABLE_OF(struct share, 3, MOST_SHARES);
static struct table node_times = TABLE_OF(struct node_time, 2, MOST_SHARES);
static struct table singles = TABLE_OF(struct single, 2, MOST_REGIONS);
static struct table decisions = TABLE_OF(struct decision, 3, MOST_REGIONS + MOST_DECISIONS);
static struct region whole = {.function = WHOLE};
static bool fell_back;

static struct region *region_of(uint64_t function)
{
    static struct region ignored;
    struct region *region = function == WHOLE ? &whole : report_table_add(&all, &function);
    return region ? region : &ignored;
}

static void add_calls(uint64_t function, const struct trace_region_total *total, unsigned node_count)
{
    struct region *region = region_of(function);
    region->calls += total->calls;
    region->ns += (double)total->ns;
    /* A bit of a larger job's trace stands for several nodes, so there only the shares count. */
    if (node_count <= 64)
        region->nodes.words[0] |= total->nodes;
    region->team_size = BASE_MAX(region->team_size, total->team_size);
    region->level = total->level;
}

static void add_share(uint64_t function, const struct trace_share_total *total)
{
    struct region *region = region_of(function);
    job_nodes_add(&region->nodes, total->head.node);
    region->shares += (double)total->calls;
    region->barriers += (double)total->barriers;
    struct share *share = report_table_add(&shares, (uint64_t[]){function, total->thread, total->domain});
    if (!share)
        return;
    share->node = total->head.node;
    share->calls += (double)total->calls;
    share->ns += (double)total->ns;
    share->barrier_ns += (double)total->barrier_ns;
}

static void add_fault(uint64_t function, const struct trace_fault *fault)
{
    region_of(function)->faults += !(fault->head.flags & TRACE_FAULT_PLANNED);
    struct node_time *node_time = report_table_add(&node_times, (uint64_t[]){function, fault->head.node});
    if (node_time)
        *(fault->head.flags & TRACE_FAULT_BARRIER ? &node_time->barrier_fault_ns
                                                  : &node_time->busy_fault_ns) += (double)fault->ns;
}

/* A trip is timed until the thread sets out again, so without its way back. */
static void add_migration(const struct trace_migration *migration)
{
    static uint64_t departures[TRACE_MAX_THREADS];
    uint64_t *departure = &departures[migration->thread], now = migration->head.time;
    bool leaves = migration->cause == TRACE_SYSTEM_CALL || migration->cause == TRACE_HOME_MEMORY;
    if (migration->region && leaves)
        region_of(migration->region)->trips++;
    else if (migration->region && migration->cause == TRACE_RETURN && *departure > 0 && now > *departure)
        region_of(migration->region)->trip_ns += (double)(now - *departure);
    *departure = leaves ? now : 0;
}

static void add_single(const struct trace_single_total *total)
{
    struct single *single = report_table_add(&singles, (uint64_t[]){total->code, total->region});
    if (single && total->count > 0) {
        single->count += total->count;
        job_nodes_add(&single->nodes, total->head.node);
    }
}

static struct decision *latest_placement(uint64_t function)
{
    for (size_t i = decisions.count; i-- > 0;) {
        struct decision *decision = (struct decision *)decisions.items + i;
        if (decision->subject == TRACE_OF_PLACEMENT && decision->function == function)
            return decision;
    }
    return NULL;
}

static void add_decision(const struct trace_decision *record)
{
    bool of_placement = record->subject == TRACE_OF_PLACEMENT;
    if (of_placement || record->subject == TRACE_OF_LOOP)
        fell_back |= strcmp(record->decision, "one node") == 0 || strcmp(record->decision, "some nodes") == 0;
    if (record->subject > TRACE_OF_BALANCE || (of_placement && decisions.count >= MOST_DECISIONS)) {
        decisions.overflowed |= of_placement;
        return;
    }
    /* Each change of nodes is kept, since an earlier one may be the one that explains the run. */
    uint64_t key[] = {record->subject, record->region, of_placement ? record->head.time : record->code};
    struct decision *decision = NULL;
    if (of_placement && (record->head.flags & TRACE_DECISION_REPEATED))
        decision = latest_placement(record->region);
    if (!decision)
        decision = report_table_add(&decisions, key);
    if (!decision)
        return;
    if (!decision->decision)
        decision->time = record->head.time;
    free(decision->decision);
    free(decision->reason);
    decision->decision = base_copy_string(record->decision);
    decision->reason = base_copy_string(record->reason);
}

void report_regions_add(const union trace_record *record, unsigned node_count)
{
    switch (record->head.kind) {
    case TRACE_REGION_TOTAL:
        add_calls(record->region_total.region, &record->region_total, node_count);
        if (record->region_total.level == 1)
            add_calls(WHOLE, &record->region_total, node_count);
        break;
    case TRACE_SHARE_TOTAL:
        add_share(record->share_total.region, &record->share_total);
        if (record->share_total.level == 1)
            add_share(WHOLE, &record->share_total);
        break;
    case TRACE_FAULT:
        if (record->fault.region && !(record->head.flags & TRACE_FAULT_OUTSIDE)) {
            add_fault(record->fault.region, &record->fault);
            add_fault(WHOLE, &record->fault);
        }
        break;
    case TRACE_MIGRATION:
        add_migration(&record->migration);
        break;
    case TRACE_SINGLE_TOTAL:
        add_single(&record->single_total);
        break;
    case TRACE_DECISION:
        add_decision(&record->decision);
        break;
    default:
        break;
    }
}

static double busy_ns(const struct share *share)
{
    return BASE_MAX(share->ns - share->barrier_ns, 0);
}

static struct part *part_of(struct region *region, const struct share *share)
{
    for (size_t i = region->part_count; i-- > 0;) {
        if (region->parts[i].domain == share->domain)
            return &region->parts[i];
    }
    struct part *part = TABLE_APPEND(region->parts, region->part_count);
    *part = (struct part){.domain = (unsigned)share->domain, .node = share->node};
    return part;
}

static double fraction(double part, double total)
{
    return total > 0 ? BASE_MIN(part / total, 1) : 0;
}

static void add_spending(struct spending *sum, struct spending spent)
{
    sum->work_ns += spent.work_ns;
    sum->fault_ns += spent.fault_ns;
    sum->barrier_ns += spent.barrier_ns;
}

/* A fault names its node but not its domain, so the node's faults are divided among its threads in proportion
 * to their time. */
static void spend(struct region *region, const struct share *share, double join_ns)
{
    const struct node_time *node_time =
        report_table_find(&node_times, (uint64_t[]){share->function, share->node});
    double busy = busy_ns(share), waiting = share->ns - busy;
    double while_busy = node_time ? busy * fraction(node_time->busy_fault_ns, node_time->busy_ns) : 0;
    double while_waiting =
        node_time ? waiting * fraction(node_time->barrier_fault_ns, node_time->barrier_ns) : 0;
    struct spending spent = {busy - while_busy, while_busy + while_waiting,
                             waiting - while_waiting + join_ns};
    struct part *part = part_of(region, share);
    part->threads++;
    add_spending(&part->spent, spent);
    add_spending(&region->spent, spent);
}

/* `first` to `end` are the shares of one thread. Returns how long it was busy. */
static double spend_thread(struct region *region, const struct share *first, const struct share *end)
{
    double calls = 0, ns = 0, busy = 0;
    for (const struct share *share = first; share < end; share++) {
        calls += share->calls;
        ns += share->ns;
        busy += busy_ns(share);
    }
    double join_ns = BASE_MAX(region->ns * fraction(calls, (double)region->calls) - ns, 0);
    for (const struct share *share = first; share < end; share++)
        spend(region, share, join_ns * (ns > 0 ? share->ns / ns : 1 / (double)(end - first)));
    return busy;
}

static int by_domain(const void *left, const void *right)
{
    return TABLE_ORDER(((const struct part *)left)->domain, ((const struct part *)right)->domain);
}

/* `first` to `end` are the shares of one region. */
static void spend_region(const struct share *first, const struct share *end)
{
    struct region *region = region_of(first->function);
    double most = 0, sum = 0, threads = 0;
    for (const struct share *next = first; first < end; first = next) {
        while (next < end && next->thread == first->thread)
            next++;
        double busy = spend_thread(region, first, next);
        most = BASE_MAX(most, busy);
        sum += busy;
        threads++;
    }
    region->imbalance = sum > 0 ? BASE_MAX(most * threads / sum - 1, 0) : 0;
    TABLE_SORT(region->parts, region->part_count, by_domain);
}

static int by_region_and_thread(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return a->function != b->function ? TABLE_ORDER(a->function, b->function)
                                      : TABLE_ORDER(a->thread, b->thread);
}

static void spend_all(void)
{
    struct share *sorted = shares.items;
    TABLE_SORT(sorted, shares.count, by_region_and_thread);
    for (size_t i = 0; i < shares.count; i++) {
        struct node_time *node_time =
            report_table_find(&node_times, (uint64_t[]){sorted[i].function, sorted[i].node});
        if (node_time) {
            node_time->busy_ns += busy_ns(&sorted[i]);
            node_time->barrier_ns += sorted[i].ns - busy_ns(&sorted[i]);
        }
    }
    for (size_t first = 0, next = 0; first < shares.count; first = next) {
        while (next < shares.count && sorted[next].function == sorted[first].function)
            next++;
        spend_region(&sorted[first], &sorted[next]);
    }
}

static int by_time(const void *left, const void *right)
{
    return TABLE_ORDER(((const struct region *)right)->ns, ((const struct region *)left)->ns);
}

void report_regions_finish(struct regions *regions)
{
    spend_all();
    *regions = (struct regions){
        .whole = whole,
        .singles = singles.items,
        .single_count = singles.count,
        .fell_back = fell_back,
        .overflowed = all.overflowed || shares.overflowed || node_times.overflowed || singles.overflowed ||
                      decisions.overflowed,
    };
    for (size_t i = 0; i < decisions.count; i++) {
        const struct decision *decision = (struct decision *)decisions.items + i;
        struct region *region = report_table_find(&all, &decision->function);
        if (decision->subject != TRACE_OF_REGION) {
            *TABLE_APPEND(regions->decisions, regions->decision_count) = *decision;
        } else if (region) {
            region->decision = decision->decision;
            region->reason = decision->reason;
        }
    }
    regions->ranked = all.items;
    regions->count = all.count;
    TABLE_SORT(regions->ranked, regions->count, by_time);
    for (size_t i = 0; i < regions->count; i++)
        regions->ranked[i].place = report_places_of_region(regions->ranked[i].function);
}
