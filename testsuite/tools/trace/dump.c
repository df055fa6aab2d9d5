/* dump FILE: prints a line of KIND NAME=VALUE... for each record, and last "complete" or "cut".
 * dump FILE timeline: prints the timeline, in which regions have awkward names. */
#include <inttypes.h>
#include <string.h>

#include "tools/trace/timeline.h"

#define NUMBER(of, field) printf(" " #field "=%" PRIu64, (uint64_t)(of).field)

static void print_memory(const struct trace_memory *memory)
{
    NUMBER(*memory, address), NUMBER(*memory, size), NUMBER(*memory, thread), NUMBER(*memory, use);
    printf(" callers=");
    for (unsigned i = 0; i < memory->caller_count; i++)
        printf("%" PRIu64 ",", memory->callers[i]);
}

static void print_module(const struct trace_module *module)
{
    NUMBER(*module, bias), NUMBER(*module, start), NUMBER(*module, end);
    printf(" build_id=");
    for (unsigned i = 0; i < module->build_id_size; i++)
        printf("%02x", module->build_id[i]);
    printf(" text=%s", module->path);
}

static void print_fields(const union trace_record *r)
{
    switch (r->head.kind) {
    case TRACE_START:
        NUMBER(r->start, node_count), NUMBER(r->start, domain_count), NUMBER(r->start, page_size);
        NUMBER(r->start, process), NUMBER(r->start, wall_ns), NUMBER(r->start, fault_cost_ns);
        printf(" text=%s", r->start.command);
        break;
    case TRACE_DOMAIN:
        NUMBER(r->domain, domain), NUMBER(r->domain, cpu_count);
        printf(" on=%" PRIu32, r->domain.node);
        break;
    case TRACE_MODULE:
        print_module(&r->module);
        break;
    case TRACE_FAULT:
        NUMBER(r->fault, ns), NUMBER(r->fault, address), NUMBER(r->fault, code), NUMBER(r->fault, caller);
        NUMBER(r->fault, region), NUMBER(r->fault, thread), NUMBER(r->fault, phase);
        break;
    case TRACE_MIGRATION:
        NUMBER(r->migration, code), NUMBER(r->migration, region), NUMBER(r->migration, thread);
        NUMBER(r->migration, to), NUMBER(r->migration, cause), NUMBER(r->migration, detail);
        break;
    case TRACE_REGION:
        NUMBER(r->region, ns), NUMBER(r->region, region), NUMBER(r->region, nodes),
            NUMBER(r->region, team_size);
        NUMBER(r->region, level), NUMBER(r->region, thread), NUMBER(r->region, phase);
        break;
    case TRACE_SHARE:
        NUMBER(r->share, ns), NUMBER(r->share, barrier_ns), NUMBER(r->share, region),
            NUMBER(r->share, thread);
        NUMBER(r->share, domain), NUMBER(r->share, level);
        break;
    case TRACE_REGION_TOTAL:
        NUMBER(r->region_total, region), NUMBER(r->region_total, calls), NUMBER(r->region_total, timed_calls);
        NUMBER(r->region_total, ns), NUMBER(r->region_total, nodes), NUMBER(r->region_total, team_size);
        NUMBER(r->region_total, level);
        break;
    case TRACE_SHARE_TOTAL:
        NUMBER(r->share_total, region), NUMBER(r->share_total, calls), NUMBER(r->share_total, ns);
        NUMBER(r->share_total, barriers), NUMBER(r->share_total, barrier_ns), NUMBER(r->share_total, thread);
        NUMBER(r->share_total, domain), NUMBER(r->share_total, level);
        break;
    case TRACE_SINGLE_TOTAL:
        NUMBER(r->single_total, region), NUMBER(r->single_total, code), NUMBER(r->single_total, count);
        NUMBER(r->single_total, thread);
        break;
    case TRACE_DECISION:
        NUMBER(r->decision, region), NUMBER(r->decision, code), NUMBER(r->decision, nodes);
        NUMBER(r->decision, subject);
        printf(" text=%s: %s", r->decision.decision, r->decision.reason);
        break;
    case TRACE_MEMORY:
        print_memory(&r->memory);
        break;
    case TRACE_RELEASE:
        NUMBER(r->release, address), NUMBER(r->release, size), NUMBER(r->release, use);
        break;
    case TRACE_DROPPED:
        NUMBER(r->dropped, faults), NUMBER(r->dropped, others), NUMBER(r->dropped, thinned_calls);
        NUMBER(r->dropped, thinned_blocks);
        break;
    default:
        break;
    }
}

static void print_record(const union trace_record *record)
{
    static const char *const kinds[TRACE_KINDS] = {
        NULL,    "start",        "end",         "domain",       "module",   "fault",  "migration", "region",
        "share", "region_total", "share_total", "single_total", "decision", "memory", "release",   "dropped"};
    printf("%s", kinds[record->head.kind]);
    NUMBER(record->head, time), NUMBER(record->head, node), NUMBER(record->head, flags);
    print_fields(record);
    printf("\n");
}

static void print_all(struct trace_reader *reader)
{
    print_record((const union trace_record *)trace_reader_start(reader));
    for (const union trace_record *record; (record = trace_reader_next(reader));)
        print_record(record);
    if (!trace_reader_error(reader))
        puts(trace_reader_is_complete(reader) ? "complete" : "cut");
}

static const char *awkward_name(uint64_t function)
{
    (void)function;
    return "a\"b\\c\n\xc3\xa9\xff";
}

int main(int argc, char **argv)
{
    struct trace_reader *reader = trace_reader_open(argc > 1 ? argv[1] : "");
    if (argc > 2 && strcmp(argv[2], "timeline") == 0)
        trace_timeline_write(reader, &(struct trace_timeline_names){.region = awkward_name}, stdout);
    else if (!trace_reader_error(reader))
        print_all(reader);
    bool failed = trace_reader_error(reader);
    if (failed)
        (void)fprintf(stderr, "%s\n", trace_reader_error(reader));
    trace_reader_close(reader);
    return failed;
}
