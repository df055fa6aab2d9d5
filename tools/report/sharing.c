/* Findings about data: which pages go back and forth, why, and what would stop it. */
#include <string.h>

#include "common/base/compiler.h"
#include "tools/report/constructs.h"
#include "tools/report/findings.h"
#include "tools/report/table.h"
#include "tools/report/words.h"

#define FEWEST_FAULTS 24

/* Data that moves between nodes in fewer phases is only being distributed or gathered. */
#define FEWEST_PHASES 6
#define LEAST_PART_OF_FAULTS 0.04
#define LEAST_PART_OF_WORK 0.02
/* No program avoids the first transfer, so it has to be large. */
#define FIRST_TRANSFER_FAULTS 200
#define FIRST_TRANSFER_PART 0.2

enum role {
    READER = 1,
    WRITER = 2,
    SERIAL = 4,
    PARALLEL = 8,
    ANYONE = READER | WRITER
};

static const char *quoted(const struct object *object)
{
    return object->kind == OBJECT_GLOBAL ? report_words_keep("'%s'", object->name) : object->name;
}

/* The most frequent party, other than `except`, that has had one of the roles; or NULL. */
static const struct place *find_party(const struct conflict *conflict, unsigned roles,
                                      const struct place *except)
{
    for (unsigned i = 0; i < CONFLICT_PARTIES && conflict->parties[i].place; i++) {
        const struct party *party = &conflict->parties[i];
        unsigned own = (party->write ? WRITER : READER) | (party->serial ? SERIAL : PARALLEL);
        /* One that is far behind the first took part once or twice, as an initialisation does. */
        if (party->place != except && (own & roles) && 16 * party->weight >= conflict->parties[0].weight)
            return party->place;
    }
    return NULL;
}

/* Chooses a place for each of two roles. Returns the first, which is the line to change. */
static const char *choose_places(struct finding *finding, const struct conflict *conflict, unsigned first,
                                 unsigned second)
{
    const struct place *place = find_party(conflict, first, NULL);
    finding->places[0] = place ? place : conflict->parties[0].place;
    finding->places[1] = find_party(conflict, second, finding->places[0]);
    return finding->places[0]->text;
}

static const char *second_place(const struct finding *finding)
{
    return finding->places[finding->places[1] != NULL]->text;
}

static unsigned constructs_at(const struct finding *finding)
{
    unsigned constructs = 0;
    for (unsigned i = 0; i < FINDING_PLACES && finding->places[i]; i++)
        constructs |= report_constructs_around(finding->places[i]);
    return constructs;
}

/* Adds to the advice if the runtime decides which thread gets which elements. */
static void advise_on_schedule(struct finding *finding)
{
    unsigned constructs = constructs_at(finding);
    if (constructs & CONSTRUCT_DYNAMIC_LOOP)
        finding->advice = report_words_keep("%s The region has a loop that is scheduled at run time: if that "
                                            "loop uses this data, try schedule(static).",
                                            finding->advice);
    if (constructs & CONSTRUCT_TASKS)
        finding->advice = report_words_keep("%s The region creates tasks, which run on any node: if they use "
                                            "this data, give each more work on pages of its own.",
                                            finding->advice);
}

static const char *describe(const struct access *access, bool with_name)
{
    uint64_t offset = access->address - access->data.start;
    const char *what = access->data.start ? report_words_keep("byte %s", report_words_count(offset).text)
                                          : report_words_keep("address %#llx", (unsigned long long)offset);
    return report_words_keep("node %u %s %s%s%s at %s", access->node, access->write ? "writes" : "reads",
                             what, with_name ? " of " : "", with_name ? quoted(access->data.object) : "",
                             access->place->text);
}

static void false_sharing(struct finding *finding, const struct conflict *conflict,
                          const struct profile *profile)
{
    const char *place = choose_places(finding, conflict, WRITER, ANYONE);
    const char *page = report_words_keep("%u", profile->start->page_size);
    bool two = conflict->neighbour != conflict->object;
    finding->kind = "false_sharing";
    finding->title = two ? report_words_keep("False sharing between %s and %s at %s",
                                             quoted(conflict->object), quoted(conflict->neighbour), place)
                         : report_words_keep("False sharing of %s at %s", quoted(conflict->object), place);
    finding->evidence =
        report_words_keep("Nodes take a page from one another to use different bytes of it: %s, and %s.",
                          describe(&conflict->example[0], two), describe(&conflict->example[1], two));
    if (two) {
        finding->advice =
            report_words_keep("Put the one that is written on a page of its own: align it to %s "
                              "bytes, and pad its size to a multiple of that.",
                              page);
    } else if (conflict->pages > 2 * (uint64_t)profile->start->node_count) {
        finding->advice =
            report_words_keep("Many pages hold elements of several threads. Give each thread one contiguous "
                              "block of whole pages (%s "
                              "bytes): divide the array by its outermost dimension, and avoid small chunks. "
                              "If the array is short or "
                              "the writes are scattered, let each thread fill a buffer of its own.",
                              page);
        advise_on_schedule(finding);
    } else if (conflict->object->size >
               2 * (uint64_t)profile->start->node_count * profile->start->page_size) {
        finding->advice = report_words_keep("Few of its pages are shared. If they are where the threads' "
                                            "blocks meet, align it and make each block "
                                            "a multiple of %s bytes, or use a larger problem. If they hold a "
                                            "value for each thread, keep that in a "
                                            "private variable.",
                                            page);
    } else {
        finding->advice = report_words_keep(
            "Let each thread work in a private variable and store it once. "
            "Otherwise align each thread's part to a page (%s bytes); a cache line is not enough.",
            page);
    }
}

/* The reduction whose last step causes the faults, or NULL. A neighbour that suffers from it has its own
 * finding. */
static const struct place *find_reduction(const struct conflict *conflict)
{
    bool flows = conflict->cause == CAUSE_FLOW && conflict->phases >= FEWEST_PHASES;
    if ((!flows && conflict->cause != CAUSE_TRUE && conflict->cause != CAUSE_FALSE) ||
        conflict->neighbour != conflict->object)
        return NULL;
    const struct place *place = find_party(conflict, WRITER, NULL);
    /* In clang's code one thread reads the others' results from their stacks, on which they call the runtime.
     */
    if (place && place->is_region && conflict->object->kind == OBJECT_STACK)
        place = find_party(conflict, READER, place);
    return place && report_constructs_is_reduction(place) ? place : NULL;
}

/* A reduction that takes the runtime's lock waits there for its turn, which shows only its region. The faults
 * on its variables, before the nodes learnt to take turns, show its line. Returns those, or NULL. */
static const struct conflict *find_reduction_behind(const struct conflict *turns,
                                                    const struct profile *profile)
{
    if (turns->cause != CAUSE_RUNTIME || 2 * turns->turns < turns->faults)
        return NULL;
    const struct conflict *found = NULL;
    for (const struct conflict *each = profile->conflicts;
         each < profile->conflicts + profile->conflict_count; each++) {
        const struct place *place = find_reduction(each);
        if (place && place->region == turns->parties[0].place->region &&
            (!found || each->faults > found->faults))
            found = each;
    }
    return found;
}

static void reduction(struct finding *finding, const struct conflict *conflict, const struct place *place)
{
    finding->places[0] = place;
    finding->kind = "reduction";
    finding->title = report_words_keep("The reduction at %s moves %s", place->text, quoted(conflict->object));
    finding->evidence = "The faults are in its last step, which combines the threads' results.";
    finding->advice = "Combine less often: merge loops that reduce, give each more work, or keep each "
                      "thread's result over several steps.";
}

static void true_sharing(struct finding *finding, const struct conflict *conflict)
{
    const char *place = choose_places(finding, conflict, WRITER, ANYONE);
    finding->kind = "true_sharing";
    finding->title = report_words_keep("True sharing of %s at %s", quoted(conflict->object), place);
    finding->evidence = "Several nodes use the same bytes, and each write takes the page from the others.";
    finding->advice = "Padding will not help. Update it less often. If a loop updates it in each iteration, "
                      "use a reduction, or keep a copy for each "
                      "thread and combine the copies once, after the loop.";
}

static void exchange(struct finding *finding, const struct conflict *conflict, const struct profile *profile)
{
    const char *place = choose_places(finding, conflict, WRITER, READER);
    finding->kind = "exchange";
    finding->title = report_words_keep("Exchange of %s, written at %s", quoted(conflict->object), place);
    finding->evidence = report_words_keep(
        "This is true sharing across barriers: what one node writes at %s, another then uses at %s.", place,
        second_place(finding));
    if (conflict->object->size > 0 && conflict->object->size < profile->start->page_size) {
        finding->advice = "It is too small to divide among nodes. Write it less often, or let each thread "
                          "compute a private copy.";
        return;
    }
    finding->advice =
        "If a thread needs only what it wrote itself, give it the same elements in both places. "
        "If it needs the others' results, only more work between exchanges "
        "helps: a larger problem, or several steps at a time.";
    advise_on_schedule(finding);
}

static void different_splits(struct finding *finding, const struct conflict *conflict)
{
    const char *place = choose_places(finding, conflict, WRITER, WRITER);
    finding->kind = "different_splits";
    if (finding->places[1]) {
        finding->title = report_words_keep("Loops at %s and %s split %s differently", place,
                                           second_place(finding), quoted(conflict->object));
        finding->evidence = "Pages that one node writes in the one loop, another node writes in the other.";
        finding->advice =
            "Make each thread handle the same elements in both: the same bounds and chunks, and the same "
            "dimension outermost. If the algorithm needs both splits, change between them less often.";
    } else {
        finding->title = report_words_keep("The loop at %s splits %s differently each time", place,
                                           quoted(conflict->object));
        finding->evidence =
            "Pages that one node writes in one run of the loop, another node writes in the next.";
        finding->advice =
            "Make each thread handle the same elements every time: keep the bounds and the indices fixed.";
    }
    advise_on_schedule(finding);
}

static void serial_access(struct finding *finding, const struct conflict *conflict)
{
    const char *place = choose_places(finding, conflict, SERIAL, PARALLEL);
    finding->kind = "serial_access";
    finding->title =
        report_words_keep("Serial code %s%s takes %s back", finding->places[0]->offset ? "at " : "", place,
                          quoted(conflict->object));
    finding->evidence = report_words_keep(
        "Between regions the first thread fetches the pages, and the others then fetch them again at %s.",
        second_place(finding));
    finding->advice = conflict->object->kind == OBJECT_STACK
                          ? "A region's shared variables lie on that stack. Start fewer regions, by moving "
                            "the 'parallel' directive out of the loop around it."
                          : "Do that step in a parallel loop with the same split, or less often. If it uses "
                            "other variables than the region does, put those on a page of their own.";
}

static void runtime(struct finding *finding, const struct conflict *conflict)
{
    const char *place = choose_places(finding, conflict, PARALLEL, ANYONE);
    finding->kind = "synchronisation";
    finding->title = report_words_keep("Synchronisation across nodes at %s", place);
    finding->evidence = "The faults are inside the runtime: on locks, 'critical', 'ordered', tasks, the "
                        "counter of a dynamic loop, or blocks that one node allocates and another frees.";
    unsigned constructs = constructs_at(finding);
    finding->advice = report_words_keep(
        "Synchronise less often, with more work in between.%s%s%s",
        constructs & CONSTRUCT_TASKS ? " Make the tasks larger, or stop creating them below some size." : "",
        constructs & CONSTRUCT_DYNAMIC_LOOP ? " Give the loop larger chunks." : "",
        constructs & CONSTRUCT_LOCKS
            ? " If a lock or 'critical' guards only a sum or the like, use a reduction."
            : "");
}

static void moving_threads(struct finding *finding, const struct conflict *conflict)
{
    const char *place = choose_places(finding, conflict, WRITER, ANYONE);
    finding->kind = "moving_threads";
    finding->title =
        report_words_keep("A thread takes %s from node to node at %s", quoted(conflict->object), place);
    finding->evidence = "It goes to the first node for each system call, and the pages that it uses there "
                        "must follow it both ways.";
    finding->advice = "Do input and output in larger pieces, without a flush for each line, or run with "
                      "--placement origin.";
}

static bool matters(const struct profile *profile, const struct conflict *conflict)
{
    if (conflict->faults < FEWEST_FAULTS ||
        (conflict->ns < LEAST_PART_OF_FAULTS * profile->tally.ns &&
         (double)conflict->faults < LEAST_PART_OF_FAULTS * (double)profile->tally.faults))
        return false;
    /* After a fallback the faults have taken little time, but they are why the other nodes were given up. */
    return profile->regions.fell_back ||
           (conflict->ns >= LEAST_PART_OF_WORK * profile->regions.whole.spent.work_ns &&
            conflict->ns >= FINDINGS_LEAST_PART * report_profile_thread_ns(profile));
}

/* Each move of a team, and even each start of a region, may take a few faults that the program cannot help.
 */
static bool is_frequent(const struct conflict *conflict)
{
    return conflict->faults >= 4 * FEWEST_FAULTS && conflict->faults >= 4 * conflict->phases;
}

/* Whether the same pages move again and again, and not just once when placement moves the team. */
static bool moves_repeatedly(const struct conflict *conflict)
{
    return conflict->pages > 0 && conflict->faults >= FEWEST_FAULTS * conflict->pages;
}

static bool is_own(const struct conflict *conflict)
{
    const struct place *place = find_party(conflict, SERIAL, NULL);
    return conflict->object->kind != OBJECT_OTHER || (place && !place->is_library);
}

static bool has_tiny_regions(const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        if (strcmp(findings->items[i].kind, FINDINGS_TINY_REGIONS) == 0)
            return true;
    }
    return false;
}

/* Faults with several causes can lead to the same finding. */
static void add(struct findings *findings, const struct finding *finding)
{
    for (size_t i = 0; i < findings->count; i++) {
        struct finding *same = &findings->items[i];
        if (same->object == finding->object && strcmp(same->title, finding->title) == 0) {
            same->ns += finding->ns;
            same->faults += finding->faults;
            return;
        }
    }
    *TABLE_APPEND(findings->items, findings->count) = *finding;
}

static void judge(struct findings *findings, const struct conflict *conflict, const struct profile *profile)
{
    struct finding finding = {.ns = conflict->ns, .faults = conflict->faults};
    const struct conflict *behind = find_reduction_behind(conflict, profile);
    conflict = behind ? behind : conflict;
    finding.object = conflict->object;
    bool repeats = conflict->phases >= FEWEST_PHASES;
    /* Each start of a region moves a page of the stack, which the finding about tiny regions already
     * explains. */
    bool explained = conflict->object->kind == OBJECT_STACK && has_tiny_regions(findings);
    const struct place *combiner = find_reduction(conflict);
    if (combiner)
        reduction(&finding, conflict, combiner);
    else if (conflict->cause == CAUSE_FALSE)
        false_sharing(&finding, conflict, profile);
    else if (conflict->cause == CAUSE_TRUE)
        true_sharing(&finding, conflict);
    else if (conflict->cause == CAUSE_FLOW && repeats)
        exchange(&finding, conflict, profile);
    else if (conflict->cause == CAUSE_SPLIT && repeats)
        different_splits(&finding, conflict);
    else if (conflict->cause == CAUSE_SERIAL && repeats && !explained && is_own(conflict))
        serial_access(&finding, conflict);
    else if (conflict->cause == CAUSE_RUNTIME && is_frequent(conflict))
        runtime(&finding, conflict);
    else if (conflict->cause == CAUSE_MOVED && is_frequent(conflict) && moves_repeatedly(conflict))
        moving_threads(&finding, conflict);
    if (finding.kind)
        add(findings, &finding);
}

/* A sweep, even one that is interleaved with others, enters pages at their ends. One with a long stride does
 * not, but keeps its direction. */
static bool is_read_at_random(const struct conflict *conflict)
{
    const struct tally *tally = &conflict->object->tally;
    return 16 * tally->writes < tally->faults && 2 * conflict->mid_page > conflict->faults &&
           4 * BASE_MIN(conflict->backward, conflict->faults - conflict->backward) > conflict->faults;
}

static void first_transfer(struct findings *findings, const struct profile *profile)
{
    const struct conflict *largest = NULL;
    uint64_t faults = 0;
    for (size_t i = 0; i < profile->conflict_count; i++) {
        const struct conflict *conflict = &profile->conflicts[i];
        if (conflict->cause != CAUSE_FIRST)
            continue;
        faults += conflict->faults;
        if (!largest || conflict->ns > largest->ns)
            largest = conflict;
    }
    double ns = profile->tally.cause_ns[CAUSE_FIRST];
    double whole = profile->regions.fell_back ? 2 * profile->tally.ns : report_profile_thread_ns(profile);
    if (!largest || faults < FIRST_TRANSFER_FAULTS || ns < FIRST_TRANSFER_PART * whole)
        return;
    const struct place *place = largest->parties[0].place;
    *TABLE_APPEND(findings->items, findings->count) = (struct finding){
        .kind = "first_transfer",
        .title = report_words_keep("The first transfer of %s at %s", quoted(largest->object), place->text),
        .evidence = "Nodes wait for pages that they never had, of this and any other data.",
        .advice = is_read_at_random(largest)
                      ? "Threads read it in no order and hardly write it, so each node fetches a copy of its "
                        "own, wherever "
                        "the data begins. Make it smaller, or do more work on it in one run."
                      : "If each thread uses its own part, fill the data in a parallel loop with the same "
                        "split, so that "
                        "each page begins on its node. Otherwise only a longer run pays for the transfer.",
        .ns = ns,
        .faults = faults,
        .object = largest->object,
        .places = {place},
    };
}

void report_findings_of_sharing(struct findings *findings, const struct profile *profile)
{
    for (size_t i = 0; i < profile->conflict_count; i++) {
        const struct conflict *conflict = &profile->conflicts[i];
        if (matters(profile, conflict))
            judge(findings, conflict, profile);
    }
    first_transfer(findings, profile);
}
