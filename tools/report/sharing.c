/* Findings about data: which pages go back and forth, why, and what would stop it. */
#include <string.h>

#include "common/base/compiler.h"
#include "tools/report/findings.h"
#include "tools/report/table.h"
#include "tools/report/words.h"

#define FEWEST_FAULTS 24

/* Data that crosses in fewer phases is only being handed out or gathered. */
#define FEWEST_PHASES 6
#define LEAST_PART_OF_FAULTS 0.04
#define LEAST_PART_OF_WORK 0.02
/* No program avoids the first transfer, so it has to be large. */
#define FIRST_TRANSFER_FAULTS 200
#define FIRST_TRANSFER_PART 0.2

static const char *quoted(const struct object *object)
{
    return object->kind == OBJECT_GLOBAL ? words_keep("'%s'", object->name) : object->name;
}

/* The most frequent party that is as wanted, other than `except`; or NULL. */
static const struct place *party(const struct dispute *dispute, bool (*wanted)(const struct party *),
                                 const struct place *except)
{
    for (unsigned i = 0; i < DISPUTE_PARTIES && dispute->parties[i].place; i++) {
        const struct party *candidate = &dispute->parties[i];
        /* One that is far behind the first took part once or twice, as an initialisation does. */
        if (candidate->place != except && wanted(candidate) &&
            16 * candidate->weight >= dispute->parties[0].weight)
            return candidate->place;
    }
    return NULL;
}

static bool is_any(const struct party *party)
{
    return party->place;
}

static bool is_writer(const struct party *party)
{
    return party->write;
}

static bool is_reader(const struct party *party)
{
    return !party->write;
}

static bool is_serial(const struct party *party)
{
    return party->serial;
}

static bool is_parallel(const struct party *party)
{
    return !party->serial;
}

/* Returns the first, which is the line to change. */
static const char *choose_places(struct finding *finding, const struct dispute *dispute,
                                 bool (*first)(const struct party *), bool (*second)(const struct party *))
{
    const struct place *place = party(dispute, first, NULL);
    finding->places[0] = place ? place : dispute->parties[0].place;
    finding->places[1] = party(dispute, second, finding->places[0]);
    return finding->places[0]->text;
}

static const char *second_place(const struct finding *finding)
{
    return finding->places[finding->places[1] != NULL]->text;
}

static const char *describe(const struct touch *touch, bool with_name)
{
    uint64_t offset = touch->address - touch->data.start;
    const char *what = touch->data.start ? words_keep("byte %s", words_count(offset).text)
                                         : words_keep("address %#llx", (unsigned long long)offset);
    return words_keep("node %u %s %s%s%s at %s", touch->node, touch->write ? "writes" : "reads", what,
                      with_name ? " of " : "", with_name ? quoted(touch->data.object) : "",
                      touch->place->text);
}

static void false_sharing(struct finding *finding, const struct dispute *dispute,
                          const struct profile *profile)
{
    const char *place = choose_places(finding, dispute, is_writer, is_any);
    const char *page = words_keep("%u", profile->start->page_size);
    bool two = dispute->neighbour != dispute->object;
    finding->kind = "false_sharing";
    finding->title = two ? words_keep("False sharing between %s and %s at %s", quoted(dispute->object),
                                      quoted(dispute->neighbour), place)
                         : words_keep("False sharing of %s at %s", quoted(dispute->object), place);
    finding->evidence =
        words_keep("Nodes take a page from one another to use different bytes of it: %s, and %s.",
                   describe(&dispute->example[0], two), describe(&dispute->example[1], two));
    if (two)
        finding->advice = words_keep("Put the one that is written on a page of its own: align it to %s "
                                     "bytes, and pad its size to a multiple of that.",
                                     page);
    else if (dispute->pages > 2 * (uint64_t)profile->start->node_count)
        finding->advice = words_keep(
            "The threads' elements are interleaved. Give each thread one contiguous block of whole pages (%s "
            "bytes): use schedule(static) or larger chunks, and divide the array by its outermost dimension.",
            page);
    else
        finding->advice =
            words_keep("Let each thread work in a private variable and store it once, or use a reduction. "
                       "Otherwise align each thread's part to a page (%s bytes); a cache line is not enough.",
                       page);
}

static void true_sharing(struct finding *finding, const struct dispute *dispute)
{
    const char *place = choose_places(finding, dispute, is_writer, is_any);
    finding->kind = "true_sharing";
    finding->title = words_keep("True sharing of %s at %s", quoted(dispute->object), place);
    finding->evidence = "Several nodes use the same bytes, and each write takes the page from the others.";
    finding->advice = "Padding will not help. Update it less often: use a reduction, or keep a copy for each "
                      "thread and combine the copies once, after the loop.";
}

static void exchange(struct finding *finding, const struct dispute *dispute)
{
    const char *place = choose_places(finding, dispute, is_writer, is_reader);
    finding->kind = "exchange";
    finding->title = words_keep("Exchange of %s, written at %s", quoted(dispute->object), place);
    finding->evidence = words_keep(
        "This is true sharing across barriers: what one node writes at %s, another then uses at %s.", place,
        second_place(finding));
    finding->advice = "If a thread needs only what it wrote itself, give both loops the same bounds and "
                      "schedule(static). If it needs the others' results, only more work between exchanges "
                      "helps: a larger problem, or several steps at a time.";
}

static void different_splits(struct finding *finding, const struct dispute *dispute)
{
    const char *place = choose_places(finding, dispute, is_writer, is_writer);
    finding->kind = "different_splits";
    if (finding->places[1]) {
        finding->title = words_keep("Loops at %s and %s split %s differently", place, second_place(finding),
                                    quoted(dispute->object));
        finding->evidence = "Pages that one node writes in the one loop, another node writes in the other.";
        finding->advice = "Make each thread handle the same elements in both: the same bounds, the same "
                          "dimension outermost, and schedule(static).";
    } else {
        finding->title =
            words_keep("The loop at %s splits %s differently each time", place, quoted(dispute->object));
        finding->evidence =
            "Pages that one node writes in one run of the loop, another node writes in the next.";
        finding->advice =
            "Make each thread handle the same elements every time: use schedule(static) and fixed bounds.";
    }
}

static void serial_access(struct finding *finding, const struct dispute *dispute)
{
    const char *place = choose_places(finding, dispute, is_serial, is_parallel);
    finding->kind = "serial_access";
    finding->title = words_keep("Serial code at %s takes %s back", place, quoted(dispute->object));
    finding->evidence = words_keep(
        "Between regions the first thread fetches the pages, and the others then fetch them again at %s.",
        second_place(finding));
    finding->advice = dispute->object->kind == OBJECT_STACK
                          ? "A region's shared variables lie on that stack. Start fewer regions, by moving "
                            "the 'parallel' directive out of the loop around it."
                          : "Do that step in a parallel loop with the same split, or less often. If it uses "
                            "other variables than the region does, put those on a page of their own.";
}

static void runtime(struct finding *finding, const struct dispute *dispute)
{
    const char *place = choose_places(finding, dispute, is_parallel, is_any);
    finding->kind = "synchronisation";
    finding->title = words_keep("Synchronisation across nodes at %s", place);
    finding->evidence = "The faults are inside the runtime: on locks, 'critical', 'ordered', tasks, the "
                        "counter of a dynamic loop, or blocks that one node allocates and another frees.";
    finding->advice =
        "Synchronise less often: use a reduction in place of a lock, and larger tasks or chunks.";
}

static void moving_threads(struct finding *finding, const struct dispute *dispute)
{
    const char *place = choose_places(finding, dispute, is_writer, is_any);
    finding->kind = "moving_threads";
    finding->title = words_keep("A thread takes %s from node to node at %s", quoted(dispute->object), place);
    finding->evidence = "It goes to the first node for each system call, and the pages that it uses there "
                        "must follow it both ways.";
    finding->advice = "Do input and output in larger pieces, without a flush for each line, or run with "
                      "--placement origin.";
}

static bool matters(const struct profile *profile, const struct dispute *dispute)
{
    if (dispute->faults < FEWEST_FAULTS ||
        (dispute->ns < LEAST_PART_OF_FAULTS * profile->tally.ns &&
         (double)dispute->faults < LEAST_PART_OF_FAULTS * (double)profile->tally.faults))
        return false;
    /* After a fallback the faults cost little, but they are what cost the nodes. */
    return profile->regions.fell_back ||
           (dispute->ns >= LEAST_PART_OF_WORK * profile->regions.whole.spent.work_ns &&
            dispute->ns >= FINDINGS_LEAST_PART * profile_thread_ns(profile));
}

/* Each move of a team, and even each start of a region, may take a few faults that the program cannot help.
 */
static bool is_incessant(const struct dispute *dispute)
{
    return dispute->faults >= 4 * FEWEST_FAULTS && dispute->faults >= 4 * dispute->phases;
}

/* As opposed to the pages that follow a team when placement moves it. */
static bool shuttles(const struct dispute *dispute)
{
    return dispute->pages > 0 && dispute->faults >= FEWEST_FAULTS * dispute->pages;
}

static bool is_own(const struct dispute *dispute)
{
    const struct place *place = party(dispute, is_serial, NULL);
    return dispute->object->kind != OBJECT_OTHER || (place && !place->is_library);
}

static bool has_tiny_regions(const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        if (strcmp(findings->items[i].kind, FINDINGS_TINY_REGIONS) == 0)
            return true;
    }
    return false;
}

static void judge(struct findings *findings, const struct dispute *dispute, const struct profile *profile)
{
    struct finding finding = {.ns = dispute->ns, .faults = dispute->faults, .object = dispute->object};
    bool repeats = dispute->phases >= FEWEST_PHASES;
    /* Each start of a region moves a page of the stack, and that finding has been made. */
    bool explained = dispute->object->kind == OBJECT_STACK && has_tiny_regions(findings);
    if (dispute->cause == CAUSE_FALSE)
        false_sharing(&finding, dispute, profile);
    else if (dispute->cause == CAUSE_TRUE)
        true_sharing(&finding, dispute);
    else if (dispute->cause == CAUSE_FLOW && repeats)
        exchange(&finding, dispute);
    else if (dispute->cause == CAUSE_SPLIT && repeats)
        different_splits(&finding, dispute);
    else if (dispute->cause == CAUSE_SERIAL && repeats && !explained && is_own(dispute))
        serial_access(&finding, dispute);
    else if (dispute->cause == CAUSE_RUNTIME && is_incessant(dispute))
        runtime(&finding, dispute);
    else if (dispute->cause == CAUSE_MOVED && is_incessant(dispute) && shuttles(dispute))
        moving_threads(&finding, dispute);
    if (finding.kind)
        *TABLE_APPEND(findings->items, findings->count) = finding;
}

static void first_transfer(struct findings *findings, const struct profile *profile)
{
    const struct dispute *largest = NULL;
    uint64_t faults = 0;
    for (size_t i = 0; i < profile->dispute_count; i++) {
        const struct dispute *dispute = &profile->disputes[i];
        if (dispute->cause != CAUSE_FIRST)
            continue;
        faults += dispute->faults;
        if (!largest || dispute->ns > largest->ns)
            largest = dispute;
    }
    double ns = profile->tally.cause_ns[CAUSE_FIRST];
    double whole = profile->regions.fell_back ? 2 * profile->tally.ns : profile_thread_ns(profile);
    if (!largest || faults < FIRST_TRANSFER_FAULTS || ns < FIRST_TRANSFER_PART * whole)
        return;
    const struct place *place = largest->parties[0].place;
    *TABLE_APPEND(findings->items, findings->count) = (struct finding){
        .kind = "first_transfer",
        .title = words_keep("The first transfer of %s at %s", quoted(largest->object), place->text),
        .evidence = "Nodes wait for pages that they never had, of this and any other data.",
        .advice = "Fill the data in a parallel loop with the same split as the loops that use it, so that "
                  "each page begins on its node. Otherwise only a longer run pays for the transfer.",
        .ns = ns,
        .faults = faults,
        .object = largest->object,
        .places = {place},
    };
}

void findings_of_sharing(struct findings *findings, const struct profile *profile)
{
    for (size_t i = 0; i < profile->dispute_count; i++) {
        const struct dispute *dispute = &profile->disputes[i];
        if (matters(profile, dispute))
            judge(findings, dispute, profile);
    }
    first_transfer(findings, profile);
}
