#include "tools/trace/timeline.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "common/base/file.h"
#include "common/base/json.h"

/* Viewers hold all events in memory. Past this many faults and moves, only the counters show them. */
#define MOST_DETAILS 500000
#define COUNTER_STEPS 2000
#define LEAST_STEP_NS 1000000

/* Slices on one track must nest, so each thread has a track for each sort. */
enum track {
    REGIONS,
    SHARES,
    FAULTS,
    TRACKS
};

struct timeline {
    FILE *out;
    const struct trace_timeline_names *names;
    const struct trace_start *start;
    uint64_t details;
    uint8_t (*named)[TRACE_MAX_THREADS]; /* by node and thread, a bit for each track */
    uint64_t step_began, step_ns;
    uint64_t faults[TRACE_MAX_NODES]; /* in this step */
};

static void print_text(FILE *out, const char *key, const char *text)
{
    base_file_print(out, "\"%s\":", key);
    base_json_print_text(out, text);
}

static void print_name(const struct timeline *timeline, const char *key,
                       const char *(*name_of)(void *, uint64_t), uint64_t address)
{
    const char *name = name_of && address ? name_of(timeline->names->context, address) : NULL;
    if (name)
        print_text(timeline->out, key, name);
    else
        base_file_print(timeline->out, "\"%s\":\"0x%" PRIx64 "\"", key, address);
}

static void print_time(FILE *out, const char *key, uint64_t ns)
{
    base_file_print(out, "\"%s\":%" PRIu64 ".%03u,", key, ns / 1000, (unsigned)(ns % 1000));
}

/* Viewers take 0 for the kernel's idle task, and a thread with its process's number for the main one. */
static unsigned process_of(unsigned node)
{
    return node + 1;
}

static unsigned track_number(struct timeline *timeline, unsigned node, unsigned thread, enum track track)
{
    static const char *const sorts[] = {
        [REGIONS] = "regions", [SHARES] = "work", [FAULTS] = "faults and moves"};
    unsigned number = TRACE_MAX_NODES + 1 + (node * TRACE_MAX_THREADS + thread) * TRACKS + track;
    if (!(timeline->named[node][thread] >> track & 1))
        base_file_print(timeline->out,
                        ",\n{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"thread_name\","
                        "\"args\":{\"name\":\"thread %u: %s\"}}",
                        process_of(node), number, thread, sorts[track]);
    timeline->named[node][thread] |= 1U << track;
    return number;
}

/* Leaves the event open for its name. */
static void begin_slice(struct timeline *timeline, const struct trace_head *head, unsigned thread,
                        enum track track, uint64_t ns)
{
    unsigned number = track_number(timeline, head->node, thread, track);
    base_file_print(timeline->out, ",\n{\"ph\":\"X\",\"pid\":%u,\"tid\":%u,", process_of(head->node), number);
    ns = BASE_MIN(ns, head->time);
    print_time(timeline->out, "ts", head->time - ns);
    print_time(timeline->out, "dur", ns);
}

static void begin_instant(const struct timeline *timeline, const struct trace_head *head)
{
    base_file_print(timeline->out, ",\n{\"ph\":\"i\",\"s\":\"p\",\"pid\":%u,", process_of(head->node));
    print_time(timeline->out, "ts", head->time);
}

static void print_counters(struct timeline *timeline, uint64_t time)
{
    for (unsigned node = 0; node < timeline->start->node_count; node++) {
        base_file_print(timeline->out, ",\n{\"ph\":\"C\",\"pid\":%u,", process_of(node));
        print_time(timeline->out, "ts", time);
        base_file_print(timeline->out, "\"name\":\"faults\",\"args\":{\"a second\":%" PRIu64 "}}",
                        (uint64_t)((double)timeline->faults[node] * 1e9 / (double)timeline->step_ns));
        timeline->faults[node] = 0;
    }
}

static void end_step(struct timeline *timeline)
{
    if (timeline->step_ns)
        print_counters(timeline, timeline->step_began);
}

/* Steps lengthen with the run, which bounds their number. */
static void count_fault(struct timeline *timeline, const struct trace_head *head)
{
    uint64_t end = timeline->step_began + timeline->step_ns;
    if (head->time >= end) {
        end_step(timeline);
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
        begin_instant(timeline, head);
        base_file_print(timeline->out, "\"name\":\"later faults and moves are not drawn\"}");
    }
    return timeline->details++ < MOST_DETAILS;
}

static void print_fault(struct timeline *timeline, const struct trace_fault *fault)
{
    count_fault(timeline, &fault->head);
    if (!has_room_for(timeline, &fault->head))
        return;
    begin_slice(timeline, &fault->head, fault->thread, FAULTS, fault->ns);
    base_file_print(timeline->out, "\"name\":\"%s fault\",\"args\":{\"address\":\"0x%" PRIx64 "\",",
                    fault->head.flags & TRACE_FAULT_WRITE ? "write" : "read", fault->address);
    print_name(timeline, "code", timeline->names->code, fault->code);
    base_file_print(timeline->out, "}}");
}

static void print_migration(struct timeline *timeline, const struct trace_migration *migration)
{
    static const char *const causes[] = {[TRACE_SEATED] = "a new seat",
                                         [TRACE_SYSTEM_CALL] = "a system call",
                                         [TRACE_HOME_MEMORY] = "the origin's memory",
                                         [TRACE_SIGNAL] = "a signal",
                                         [TRACE_ANCHORED] = "the runtime's memory",
                                         [TRACE_RETURN] = "back to its seat"};
    if (!has_room_for(timeline, &migration->head))
        return;
    begin_slice(timeline, &migration->head, migration->thread, FAULTS, 0);
    base_file_print(timeline->out, "\"name\":\"move to node %u\",\"args\":{\"cause\":\"%s\",", migration->to,
                    migration->cause < BASE_COUNT(causes) ? causes[migration->cause] : "unknown");
    print_name(timeline, "code", timeline->names->code, migration->code);
    base_file_print(timeline->out, "}}");
}

static void print_region(struct timeline *timeline, const struct trace_region *region)
{
    begin_slice(timeline, &region->head, region->thread, REGIONS, region->ns);
    print_name(timeline, "name", timeline->names->region, region->region);
    base_file_print(timeline->out, ",\"args\":{\"threads\":%" PRIu32 ",\"nodes\":%d}}", region->team_size,
                    __builtin_popcountll(region->nodes));
}

static void print_share(struct timeline *timeline, const struct trace_share *share)
{
    begin_slice(timeline, &share->head, share->thread, SHARES, share->ns);
    print_name(timeline, "name", timeline->names->region, share->region);
    base_file_print(timeline->out, ",\"args\":{\"domain\":%u,\"barrier_ns\":%" PRIu64 "}}", share->domain,
                    share->barrier_ns);
}

static void print_decision(const struct timeline *timeline, const struct trace_decision *decision)
{
    begin_instant(timeline, &decision->head);
    print_text(timeline->out, "name", decision->decision);
    base_file_print(timeline->out, ",\"args\":{");
    print_text(timeline->out, "reason", decision->reason);
    if (decision->region) {
        base_file_print(timeline->out, ",");
        print_name(timeline, "region", timeline->names->region, decision->region);
    }
    base_file_print(timeline->out, "}}");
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

bool trace_timeline_write(struct trace_reader *reader, const struct trace_timeline_names *names, FILE *out)
{
    if (!trace_reader_rewind(reader))
        return false;
    struct timeline timeline = {.out = out, .names = names, .start = trace_reader_start(reader)};
    timeline.named = base_alloc(timeline.start->node_count, sizeof *timeline.named);
    base_file_print(out, "{\"traceEvents\":[");
    for (unsigned node = 0; node < timeline.start->node_count; node++)
        base_file_print(
            out, "%s\n{\"ph\":\"M\",\"pid\":%u,\"name\":\"process_name\",\"args\":{\"name\":\"node %u\"}}",
            node ? "," : "", process_of(node), node);
    for (const union trace_record *record; !ferror(out) && (record = trace_reader_next(reader));)
        print_record(&timeline, record);
    end_step(&timeline);
    if (timeline.step_ns)
        print_counters(&timeline, timeline.step_began + timeline.step_ns);
    base_file_print(out, "\n],\"otherData\":{");
    print_text(out, "command", timeline.start->command);
    base_file_print(out, "}}\n");
    free(timeline.named);
    return !trace_reader_error(reader);
}
