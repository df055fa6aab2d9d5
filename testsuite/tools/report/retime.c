/* retime FROM TO WORK_NS [OTHERS_NS]: copies a trace, with fixed times in place of the measured ones, so that
 * the report's findings rest on what happened and not on how fast. A thread works for WORK_NS between two
 * meetings, or if it is not the first, for OTHERS_NS. */
#include "tools/trace/handmade.h"
#include "tools/trace/reader.h"

#define FAULT_NS 30000
#define MEETING_NS (2 * FAULT_NS)

static uint64_t now, work_ns, others_ns;
/* Added at the end: totals come at any moment, and must not lengthen a trip to the origin. */
static uint64_t regions_ns;

static void retime_share(struct handmade *trace, struct trace_share_total *total)
{
    total->barrier_ns = total->barriers * MEETING_NS;
    total->ns =
        (total->calls + total->barriers) * (total->thread > 0 ? others_ns : work_ns) + total->barrier_ns;
    if (total->thread > 0)
        return;
    /* The region's own totals do not count barriers. */
    regions_ns += total->ns;
    HANDMADE_ADD(trace, trace_region_total, NULL, .head = {.kind = TRACE_REGION_TOTAL, .time = now},
                 .region = total->region, .ns = total->ns, .level = total->level);
}

static void retime(struct handmade *trace, union trace_record *record)
{
    if (record->head.kind == TRACE_START)
        record->start.fault_cost_ns = FAULT_NS;
    else if (record->head.kind == TRACE_FAULT)
        now += record->fault.ns = FAULT_NS;
    else if (record->head.kind == TRACE_REGION_TOTAL)
        regions_ns += record->region_total.ns = record->region_total.calls * MEETING_NS;
    else if (record->head.kind == TRACE_SHARE_TOTAL)
        retime_share(trace, &record->share_total);
    else if (record->head.kind == TRACE_END)
        now += regions_ns;
    record->head.time = now++;
}

static void copy(struct handmade *trace, const struct trace_head *head)
{
    static uint64_t words[TRACE_MAX_RECORD / sizeof(uint64_t)];
    retime(trace, memcpy(words, head, head->size));
    handmade_add(trace, words, head->size, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5)
        return 2;
    work_ns = strtoull(argv[3], NULL, 10);
    others_ns = strtoull(argv[argc - 1], NULL, 10);
    struct trace_reader *reader = trace_reader_open(argv[1]);
    struct handmade *trace = handmade_create(argv[2]);
    if (!trace_reader_error(reader))
        copy(trace, &trace_reader_start(reader)->head);
    for (const union trace_record *record;
         !trace_reader_error(reader) && (record = trace_reader_next(reader));)
        copy(trace, &record->head);
    handmade_close(trace);
    bool failed = trace_reader_error(reader);
    if (failed)
        (void)fprintf(stderr, "%s\n", trace_reader_error(reader));
    trace_reader_close(reader);
    return failed;
}
