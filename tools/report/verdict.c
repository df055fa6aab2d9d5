#include "tools/report/verdict.h"

#include <ctype.h>

#include "common/base/compiler.h"
#include "tools/report/constructs.h"
#include "tools/report/table.h"
#include "tools/report/words.h"

#define SAY(...)                                                                                             \
    (*TABLE_APPEND(findings->verdict.items, findings->verdict.count) = report_words_keep(__VA_ARGS__))

/* A share of the time that is worth a sentence. */
#define LARGE 0.15

static struct breakdown break_down(const struct profile *profile)
{
    const struct region *whole = &profile->regions.whole;
    double all = report_profile_thread_ns(profile);
    struct breakdown shares = {whole->spent.work_ns / all, whole->spent.fault_ns / all,
                               whole->spent.barrier_ns / all, 0};
    /* Serial code that waits for a page keeps the whole team waiting. */
    shares.faults += profile->serial_fault_ns / (double)BASE_MAX(profile->ns, 1);
    /* Estimates, and teams of several of the program's own threads, can add up to more than the run. */
    double sum = BASE_MAX(shares.work + shares.faults + shares.barriers, 1);
    shares = (struct breakdown){shares.work / sum, shares.faults / sum, shares.barriers / sum, 0};
    shares.serial = BASE_MAX(1 - shares.work - shares.faults - shares.barriers, 0);
    return shares;
}

static void say_times(struct findings *findings, const struct profile *profile)
{
    const struct breakdown *shares = &findings->breakdown;
    unsigned threads = profile->regions.whole.team_size;
    SAY("The %s %s, with %u thread%s on %s.", profile->complete ? "run took" : "trace was cut short after",
        report_words_time((double)profile->ns).text, threads, report_words_plural(threads),
        report_profile_is_job(profile) ? report_words_keep("%u nodes", profile->start->node_count)
                                       : "one machine");
    SAY("Of the threads' time, %s went to parallel work, %s%s to waiting for one another and %s to serial "
        "code.",
        report_words_share(shares->work).text,
        report_profile_is_job(profile)
            ? report_words_keep("%s to waiting for pages, ", report_words_share(shares->faults).text)
            : "",
        report_words_share(shares->barriers).text, report_words_share(shares->serial).text);
}

/* Returns whether some of the job's nodes were left idle. */
static bool say_placement(struct findings *findings, const struct profile *profile)
{
    const struct region *whole = &profile->regions.whole;
    double by_node[TRACE_MAX_NODES] = {0};
    unsigned busiest = 0;
    for (size_t i = 0; i < whole->part_count; i++) {
        unsigned node = whole->parts[i].node;
        by_node[node] += whole->parts[i].spent.work_ns;
        busiest = by_node[node] > by_node[busiest] ? node : busiest;
    }
    double share = whole->spent.work_ns > 0 ? by_node[busiest] / whole->spent.work_ns : 0;
    if (profile->regions.fell_back)
        SAY("The runtime gave up nodes that did not pay: node %u did %s of the work, with threads taking "
            "turns on its CPUs. To see the full cost of using them all, trace with --placement spread.",
            busiest, report_words_share(share).text);
    else if (report_profile_is_job(profile) && job_nodes_count(&whole->nodes) <= 1)
        SAY("No team left node %u.", busiest);
    else
        return false;
    return true;
}

/* Whether waits at barriers are a problem of their own. They may just be waits for a thread that has faulted.
 */
static bool waits_for_work(const struct findings *findings, const struct profile *profile)
{
    double explained = findings->breakdown.faults;
    for (size_t i = 0; i < findings->count; i++)
        explained +=
            findings->items[i].faults > 0 ? 0 : findings->items[i].ns / report_profile_thread_ns(profile);
    return profile->regions.count > 0 && findings->breakdown.barriers >= BASE_MAX(LARGE, 3 * explained);
}

static const char *advise_on_imbalance(const struct region *region)
{
    unsigned constructs = report_constructs_of_region(region->function);
    if (constructs & CONSTRUCT_TASKS)
        return "It creates tasks: split the longest, or create them first.";
    if (constructs & CONSTRUCT_DYNAMIC_LOOP)
        return "It has a loop that is scheduled at run time: try smaller chunks, or put the longest "
               "iterations first.";
    return "Divide the work more evenly: a static loop whose iterations differ may gain from "
           "schedule(dynamic).";
}

static void say_waiting(struct findings *findings, const struct profile *profile)
{
    const struct region *worst = profile->regions.ranked;
    for (size_t i = 0; i < profile->regions.count; i++) {
        if (profile->regions.ranked[i].spent.barrier_ns > worst->spent.barrier_ns)
            worst = &profile->regions.ranked[i];
    }
    if (2 * worst->imbalance * (worst->spent.work_ns + worst->spent.fault_ns) >= worst->spent.barrier_ns)
        SAY("Threads wait most in the region at %s, whose busiest thread takes %s longer than the average. "
            "%s If the cores differ, try --balance.",
            worst->place->text, report_words_share(worst->imbalance).text, advise_on_imbalance(worst));
    else
        SAY("Threads wait most in the region at %s, where they meet every %s. Fewer barriers would help, or "
            "more even work between them. Check also that each thread has a free CPU.",
            worst->place->text,
            report_words_time(report_regions_total(worst->spent) /
                              BASE_MAX(worst->barriers + worst->shares, 1))
                .text);
}

static void give_verdict(struct findings *findings, const struct profile *profile)
{
    const struct breakdown *shares = &findings->breakdown;
    if (profile->regions.whole.team_size == 0) {
        SAY(profile->complete
                ? "The program ran no parallel region in its %s, so more cores cannot help it."
                : "The trace was cut short after %s, before the times of any region were written.",
            report_words_time((double)profile->ns).text);
        return;
    }
    say_times(findings, profile);
    size_t said = findings->verdict.count;
    /* The serial share also counts the threads that a small team leaves idle, so bound it by the time outside
     * regions. */
    double serial =
        BASE_MIN(shares->serial, 1 - profile->regions.whole.ns / (double)BASE_MAX(profile->ns, 1));
    if (serial >= 2 * LARGE)
        SAY("With so much serial code, no number of cores can make the run more than %.1f times as fast.",
            1 / serial);
    if (findings->count > 0) {
        const char *title = findings->items[0].title;
        bool scales = shares->work >= 1 - LARGE && !profile->regions.fell_back;
        const char *lead = scales ? "The program uses its threads well. A little is lost to this"
                           : serial >= 2 * LARGE ? "In the regions, look first at this"
                                                 : "Look first at this";
        SAY("%s: %c%s.", lead, tolower((unsigned char)title[0]), title + 1);
    } else if (shares->faults >= LARGE && profile->place_count > 0) {
        SAY("No one pattern explains the %s faults. Their main cause is: %s.",
            report_words_count(profile->tally.faults).text,
            report_tally_cause_name(report_tally_main_cause(&profile->tally)));
    }
    bool crowded = say_placement(findings, profile);
    if (profile->regions.whole.team_size == 1)
        SAY("No team had a second thread: check OMP_NUM_THREADS, and the CPUs that the program may use.");
    else if (!crowded && waits_for_work(findings, profile))
        say_waiting(findings, profile);
    if (findings->verdict.count == said)
        SAY("%s", shares->work >= 1 - 2 * LARGE ? "Nothing in the trace holds the program back much."
                                                : "No one cause stands out.");
}

static int by_cost(const void *left, const void *right)
{
    return TABLE_ORDER(((const struct finding *)right)->ns, ((const struct finding *)left)->ns);
}

void report_verdict_draw(struct findings *findings, const struct profile *profile, size_t most_findings)
{
    findings->breakdown = break_down(profile);
    report_findings_of_regions(findings, profile);
    report_findings_of_sharing(findings, profile);
    TABLE_SORT(findings->items, findings->count, by_cost);
    for (size_t i = 0; i < findings->count; i++) {
        struct finding *item = &findings->items[i];
        item->cost = report_words_keep(
            "Threads lost %s%s.", report_words_time(item->ns).text,
            item->faults > 0 ? report_words_keep(" in %s faults", report_words_count(item->faults).text)
                             : "");
    }
    give_verdict(findings, profile);
    findings->left_out = findings->count - BASE_MIN(findings->count, most_findings);
    findings->count -= findings->left_out;
    report_findings_note_limits(findings, profile);
}
