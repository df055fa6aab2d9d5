#include "tools/trace/timeline.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "common/base/json.h"

/* Viewers hold all events in memory. Past this many faults and migrations, only the counters show them. */
#define MOST_DETAILS 500000
#define COUNTER_STEPS 2000
#define LEAST_STEP_NS 1000000

/* Slices on one track must nest, so each thread has a track for each kind of slice. */
enum track {
    REGIONS,
    SHARES,
    FAULTS,
    TRACKS
};

struct timeline {
    struct base_json *json;
    const struct trace_timeline_names *names;
    const struct trace_start *start;
    uint64_t details;
    uint8_t (*named)[TRACE_MAX_THREADS]; /* by node and thread, a bit for each track */
    uint64_t step_began, step_ns;
    uint64_t faults[TRACE_MAX_NODES]; /* in this step */
};

static void print_name(struct base_json *json, const char *key, const char *(*name_of)(uint64_t),
                       uint64_t address)
{
    if (name_of && address)
        base_json_text(json, key, name_of(address));
    else
        base_json_address(json, key, address);
}

static void print_time(struct base_json *json, const char *key, uint64_t ns)
{
    base_json_format(json, key, "%" PRIu64 ".%03u", ns / 1000, (unsigned)(ns % 1000));
}

/* Each node is shown as a process. They count from 1, because viewers take 0 for the kernel's idle task. */
static void begin_event(struct base_json *json, const char *type, unsigned node)
{
    base_json_open(json, NULL, '{');
    base_json_text(json, "ph", type);
    base_json_count(json, "pid", node + 1);
}

static void begin_arguments(struct base_json *json, const char *event_name)
{
    base_json_text(json, "name", event_name);
    base_json_open(json, "args", '{');
}

/* Ends the arguments too. */
static void end_event(struct base_json *json)
{
    base_json_close(json, '}');
    base_json_close(json, '}');
}

/* Names the track on first use. The numbers lie above those of the processes, which viewers take for main
 * threads. */
static unsigned track_number(struct timeline *timeline, unsigned node, unsigned thread, enum track track)
{
    static const char *const kinds[] = {
        [REGIONS] = "regions", [SHARES] = "work", [FAULTS] = "faults and moves"};
    unsigned number = TRACE_MAX_NODES + 1 + (node * TRACE_MAX_THREADS + thread) * TRACKS + track;
    if (!(timeline->named[node][thread] >> track & 1)) {
        begin_event(timeline->json, "M", node);
        base_json_count(timeline->json, "tid", number);
        begin_arguments(timeline->json, "thread_name");
        base_json_format(timeline->json, "name", "\"thread %u: %s\"", thread, kinds[track]);
        end_event(timeline->json);
    }
    timeline->named[node][thread] |= 1U << track;
    return number;
}

static void begin_slice(struct timeline *timeline, const struct trace_head *head, unsigned thread,
                        enum track track, uint64_t ns)
{
    unsigned number = track_number(timeline, head->node, thread, track);
    begin_event(timeline->json, "X", head->node);
    base_json_count(timeline->json, "tid", number);
    ns = BASE_MIN(ns, head->time);
    print_time(timeline->json, "ts", head->time - ns);
    print_time(timeline->json, "dur", ns);
}

static void begin_instant(struct base_json *json, const struct trace_head *head)
{
    begin_event(json, "i", head->node);
    base_json_text(json, "s", "p");
    print_time(json, "ts", head->time);
}

static void print_counters(struct timeline *timeline, uint64_t time)
{
    for (unsigned node = 0; node < timeline->start->node_count; node++) {
        begin_event(timeline->json, "C", node);
        print_time(timeline->json, "ts", time);
        begin_arguments(timeline->json, "faults");
        base_json_count(timeline->json, "a second",
                        (uint64_t)((double)timeline->faults[node] * 1e9 / (double)timeline->step_ns));
        end_event(timeline->json);
        timeline->faults[node] = 0;
    }
}

/* Steps lengthen with the run, which bounds their number. */
static void count_fault(struct timeline *timeline, const struct trace_head *head)
{
    uint64_t end = timeline->step_began + timeline->step_ns;
    if (head->time >= end) {
        if (timeline->step_ns)
            print_counters(timeline, timeline->step_began);
        bool quiet = head->time >= end + timeline->step_ns;
        if (quiet && timeline->step_ns)
            print_counters(timeline, end);
        timeline->step_began = quiet ? head->time : end;
        timeline->step_ns = BASE_MAX(head->time / COUNTER_STEPS, LEAST_STEP_NS);
    }
    timeline->faults[head->node]++;
}

static bool has_room_for(struct timeline *timeline, const struct trace_head *head)
{
    if (timeline->details == MOST_DETAILS) {
        begin_instant(timeline->json, head);
        base_json_text(timeline->json, "name", "later faults and moves are not drawn");
        base_json_close(timeline->json, '}');
    }
    return timeline->details++ < MOST_DETAILS;
}

static void print_fault(struct timeline *timeline, const struct trace_fault *fault)
{
    bool planned = fault->head.flags & TRACE_FAULT_PLANNED;
    if (!planned)
        count_fault(timeline, &fault->head);
    if (!has_room_for(timeline, &fault->head))
        return;
    begin_slice(timeline, &fault->head, fault->thread, FAULTS, fault->ns);
    begin_arguments(timeline->json, planned                                 ? "prefetch"
                                    : fault->head.flags & TRACE_FAULT_WRITE ? "write fault"
                                                                            : "read fault");
    base_json_address(timeline->json, "address", fault->address);
    print_name(timeline->json, "code", timeline->names->code, fault->code);
    end_event(timeline->json);
}

static void print_migration(struct timeline *timeline, const struct trace_migration *migration)
{
    static const char *const causes[] = {
        [TRACE_ASSIGNED] = "a new placement",        [TRACE_SYSTEM_CALL] = "a system call",
        [TRACE_HOME_MEMORY] = "the origin's memory", [TRACE_SIGNAL] = "a signal",
        [TRACE_NODE_LOCAL] = "the runtime's memory", [TRACE_RETURN] = "back to its node"};
    if (!has_room_for(timeline, &migration->head))
        return;
    begin_slice(timeline, &migration->head, migration->thread, FAULTS, 0);
    base_json_format(timeline->json, "name", "\"move to node %u\"", migration->to);
    base_json_open(timeline->json, "args", '{');
    base_json_text(timeline->json, "cause",
                   migration->cause < BASE_COUNT(causes) ? causes[migration->cause] : "unknown");
    print_name(timeline->json, "code", timeline->names->code, migration->code);
    end_event(timeline->json);
}

static void print_region(struct timeline *timeline, const struct trace_region *region)
{
    begin_slice(timeline, &region->head, region->thread, REGIONS, region->ns);
    print_name(timeline->json, "name", timeline->names->region, region->region);
    base_json_open(timeline->json, "args", '{');
    base_json_count(timeline->json, "threads", region->team_size);
    if (timeline->start->node_count <= 64)
        base_json_count(timeline->json, "nodes", (unsigned)__builtin_popcountll(region->nodes));
    end_event(timeline->json);
}

static void print_share(struct timeline *timeline, const struct trace_share *share)
{
    begin_slice(timeline, &share->head, share->thread, SHARES, share->ns);
    print_name(timeline->json, "name", timeline->names->region, share->region);
    base_json_open(timeline->json, "args", '{');
    base_json_count(timeline->json, "domain", share->domain);
    base_json_count(timeline->json, "barrier_ns", share->barrier_ns);
    end_event(timeline->json);
}

static void print_decision(const struct timeline *timeline, const struct trace_decision *decision)
{
    begin_instant(timeline->json, &decision->head);
    begin_arguments(timeline->json, decision->decision);
    base_json_text(timeline->json, "reason", decision->reason);
    if (decision->region)
        print_name(timeline->json, "region", timeline->names->region, decision->region);
    end_event(timeline->json);
}

static void print_record(struct timeline *timeline, const union trace_record *record)
{
    if (record->head.kind == TRACE_FAULT)
        print_fault(timeline, &record->fault);
    else if (record->head.kind == TRACE_MIGRATION)
        print_migration(timeline, &record->migration);
    else if (record->head.kind == TRACE_REGION)
        print_region(timeline, &record->region);
    else if (record->head.kind == TRACE_SHARE)
        print_share(timeline, &record->share);
    else if (record->head.kind == TRACE_DECISION && !(record->head.flags & TRACE_DECISION_REPEATED))
        print_decision(timeline, &record->decision);
}

void trace_timeline_write(struct trace_reader *reader, const struct trace_timeline_names *names, FILE *out)
{
    if (!trace_reader_rewind(reader))
        return;
    struct base_json *json = &(struct base_json){.out = out};
    struct timeline timeline = {.json = json, .names = names, .start = trace_reader_start(reader)};
    timeline.named = base_alloc(timeline.start->node_count, sizeof *timeline.named);
    base_json_open(json, NULL, '{');
    base_json_open(json, "traceEvents", '[');
    for (unsigned node = 0; node < timeline.start->node_count; node++) {
        begin_event(json, "M", node);
        begin_arguments(json, "process_name");
        base_json_format(json, "name", "\"node %u\"", node);
        end_event(json);
    }
    for (const union trace_record *record; !ferror(out) && (record = trace_reader_next(reader));)
        print_record(&timeline, record);
    if (timeline.step_ns) {
        print_counters(&timeline, timeline.step_began);
        print_counters(&timeline, timeline.step_began + timeline.step_ns);
    }
    base_json_close(json, ']');
    base_json_open(json, "otherData", '{');
    base_json_text(json, "command", timeline.start->command);
    base_json_close(json, '}');
    base_json_close(json, '}');
    free(timeline.named);
}
