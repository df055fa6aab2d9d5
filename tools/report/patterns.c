/* Findings about regions: constructs that cost more than the work between them. */
#include "common/base/compiler.h"
#include "tools/report/findings.h"
#include "tools/report/table.h"
#include "tools/report/words.h"

#define FEWEST_REPEATS 200
#define LEAST_PART_OF_REGIONS 0.05
/* What a fork and join, or a barrier, takes on one machine. */
#define SYNC_NS 1000.0
/* Work that is not this many times as long as the synchronisation after it is too short. */
#define WORK_PER_SYNC 10
/* A `single` that runs only about once in each call usually creates tasks. If not, the region itself is the
 * problem. */
#define SINGLES_PER_CALL 4

static bool spans(const struct job_nodes *nodes)
{
    return job_nodes_count(nodes) > 1;
}

/* Across nodes a barrier is a round trip, as a fault is, and usually moves a page too. */
static double sync_ns(const struct profile *profile, const struct region *region)
{
    return BASE_MAX(spans(&region->nodes) ? 2 * (double)profile->start->fault_cost_ns : 0, SYNC_NS);
}

static bool matters(const struct profile *profile, double ns)
{
    return ns >= LEAST_PART_OF_REGIONS * profile->regions.whole.ns &&
           ns >= FINDINGS_LEAST_PART * (double)profile->ns;
}

static bool is_tiny(const struct profile *profile, const struct region *region)
{
    return region->calls >= FEWEST_REPEATS && region->team_size > 1 && region->shares > 0 &&
           region->spent.work_ns / region->shares < WORK_PER_SYNC * sync_ns(profile, region) &&
           region->spent.work_ns < (WORK_PER_SYNC - 1) * (region->spent.barrier_ns + region->spent.fault_ns);
}

static void tiny_regions(struct findings *findings, const struct profile *profile)
{
    struct finding finding = {.kind = FINDINGS_TINY_REGIONS};
    const struct region *first = NULL;
    size_t count = 0;
    double ns = 0;
    for (size_t i = 0; i < profile->regions.count; i++) {
        const struct region *region = &profile->regions.ranked[i];
        if (!is_tiny(profile, region))
            continue;
        first = first ? first : region;
        if (count < FINDING_PLACES)
            finding.places[count] = region->place;
        count++;
        ns += region->ns;
        finding.ns += region->spent.barrier_ns;
    }
    if (!first || !matters(profile, ns))
        return;
    finding.title = report_words_keep("Many tiny regions at %s", first->place->text);
    finding.evidence = report_words_keep(
        "The region began %s times. A call took %s, in which a thread worked for %s.%s",
        report_words_count(first->calls).text, report_words_time(first->ns / (double)first->calls).text,
        first->spent.work_ns > 0 ? report_words_time(first->spent.work_ns / first->shares).text
                                 : "next to no time",
        count > 1 ? report_words_keep(" The same goes for %zu more, such as that at %s.", count - 1,
                                      finding.places[1]->text)
                  : "");
    finding.advice =
        "Move the 'parallel' directive out of the loop around it and keep only 'for' inside, with 'nowait' "
        "where that is safe. Or merge neighbouring loops, or leave so short a loop serial.";
    *TABLE_APPEND(findings->items, findings->count) = finding;
}

static const struct region *region_of(const struct profile *profile, uint64_t function)
{
    for (size_t i = 0; i < profile->regions.count; i++) {
        if (profile->regions.ranked[i].function == function)
            return &profile->regions.ranked[i];
    }
    return NULL;
}

static void single_for_master(struct findings *findings, const struct profile *profile,
                              const struct single *single)
{
    const struct region *region =
        single->count >= FEWEST_REPEATS ? region_of(profile, single->function) : NULL;
    if (!region || region->team_size < 2 || single->count / SINGLES_PER_CALL < region->calls ||
        !matters(profile, region->ns))
        return;
    /* With fewer barriers than that it has `nowait`, and costs next to nothing. */
    double arrivals = (double)single->count * region->team_size;
    if (region->barriers < 0.9 * arrivals ||
        region->spent.work_ns / arrivals >= WORK_PER_SYNC * sync_ns(profile, region))
        return;
    const struct place *place = report_places_of_single(single->code);
    *TABLE_APPEND(findings->items, findings->count) = (struct finding){
        .kind = "single",
        .title = report_words_keep("A 'single' where 'master' may do at %s", place->text),
        .evidence = report_words_keep(
            "It ran %s times%s, with only %s of work a thread in between. Each time the team "
            "elects a thread, and unless it has 'nowait', waits for it.",
            report_words_count(single->count).text, spans(&single->nodes) ? " on changing nodes" : "",
            report_words_time(region->spent.work_ns / arrivals).text),
        .advice = "Use 'master': it needs no election, has no barrier, and keeps the block's data with one "
                  "thread. Add a 'barrier' only if the others need the result before the next one.",
        .ns = region->spent.barrier_ns * BASE_MIN(arrivals / region->barriers, 1),
        .places = {place},
    };
}

static void system_calls(struct findings *findings, const struct profile *profile,
                         const struct region *region)
{
    /* Each way takes at least about as long as a fault. */
    double ns = BASE_MAX(region->trip_ns, 2 * (double)region->trips * (double)profile->start->fault_cost_ns);
    if (region->trips < FEWEST_REPEATS || !matters(profile, region->ns) ||
        WORK_PER_SYNC * ns < region->spent.work_ns / region->team_size)
        return;
    *TABLE_APPEND(findings->items, findings->count) = (struct finding){
        .kind = "system_calls",
        .title = report_words_keep("System calls in the region at %s", region->place->text),
        .evidence = report_words_keep(
            "Threads went to the first node and back %s times, for a system call or a shared mapping.",
            report_words_count(region->trips).text),
        .advice = "Do input and output before or after the region, or in larger pieces.",
        .ns = ns,
        .places = {region->place},
    };
}

void report_findings_of_regions(struct findings *findings, const struct profile *profile)
{
    tiny_regions(findings, profile);
    for (size_t i = 0; i < profile->regions.single_count; i++)
        single_for_master(findings, profile, &profile->regions.singles[i]);
    for (size_t i = 0; i < profile->regions.count; i++)
        system_calls(findings, profile, &profile->regions.ranked[i]);
}
