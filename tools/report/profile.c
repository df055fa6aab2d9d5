#include "tools/report/profile.h"

#include <stdio.h>
#include <unistd.h>

#include "common/base/compiler.h"

/* A trace of fewer records is read before anyone could read the progress. */
#define PROGRESS_RECORDS 262144
/* The first pass's part of the time. */
#define FIRST_PASS 0.3
/* A sweep through an array enters each page within this many bytes of one end. */
#define PAGE_EDGE 256

/* Modules may be recorded after the faults in them, and the intervals depend on the run's length. */
static void survey(struct profile *profile, const union trace_record *record)
{
    profile->ns = BASE_MAX(profile->ns, record->head.time);
    if (record->head.kind == TRACE_MODULE) {
        report_modules_add(&record->module);
    } else if (record->head.kind == TRACE_DOMAIN) {
        profile->domain_cpus[record->domain.domain] = record->domain.cpu_count;
    } else if (record->head.kind == TRACE_DROPPED) {
        profile->dropped.faults += record->dropped.faults;
        profile->dropped.others += record->dropped.others;
        profile->dropped.thinned_calls += record->dropped.thinned_calls;
        profile->dropped.thinned_blocks += record->dropped.thinned_blocks;
    }
}

static void add_fault(struct profile *profile, const struct trace_fault *fault)
{
    const struct module *module = report_modules_find(fault->code);
    bool outside = fault->head.flags & TRACE_FAULT_OUTSIDE;
    uint64_t offset = fault->address % profile->start->page_size;
    struct access access = {
        .address = fault->address,
        .data = report_objects_find(fault->address),
        .place = report_places_of_fault(fault),
        .phase = fault->phase,
        .thread = (uint16_t)fault->thread,
        .node = fault->head.node,
        .write = fault->head.flags & TRACE_FAULT_WRITE,
        .again = fault->head.flags & TRACE_FAULT_AGAIN,
        .turn = fault->head.flags & TRACE_FAULT_TURN,
        .mid_page = offset >= PAGE_EDGE && offset + PAGE_EDGE < profile->start->page_size,
        .serial = outside && fault->thread == 0,
        .in_runtime = (module && module->is_runtime) || (outside && fault->thread > 0),
    };
    if (!outside)
        access.place->region = fault->region;
    struct pages_answer answer = report_pages_explain(&access, fault->ns);
    report_conflicts_add(&access, &answer, fault->ns);
    report_tally_vote(&access.place->vote, access.data.object);
    struct tally *tallies[] = {&profile->tally, &profile->nodes[access.node], &access.place->tally,
                               &access.data.object->tally};
    for (size_t i = 0; i < BASE_COUNT(tallies); i++)
        report_tally_add(tallies[i], answer.cause, access.write, fault->ns);
    if (access.serial)
        profile->serial_fault_ns += (double)fault->ns;
    profile->history[access.node][BASE_MIN(fault->head.time / profile->interval_ns, PROFILE_INTERVALS - 1)]++;
}

static void analyse(struct profile *profile, const union trace_record *record)
{
    if (record->head.kind == TRACE_FAULT && !(record->head.flags & TRACE_FAULT_PLANNED))
        add_fault(profile, &record->fault);
    else if (record->head.kind == TRACE_MEMORY)
        report_objects_allocate(&record->memory);
    else if (record->head.kind == TRACE_RELEASE)
        report_objects_release(&record->release);
    report_regions_add(record, profile->start->node_count);
}

/* The pass takes the progress from `from` to `to`. */
static bool run_pass(struct profile *profile, struct trace_reader *reader,
                     void (*take)(struct profile *, const union trace_record *), double from, double to)
{
    bool on_terminal = isatty(STDERR_FILENO);
    uint64_t count = 0;
    for (const union trace_record *record; (record = trace_reader_next(reader));) {
        take(profile, record);
        if (++count % PROGRESS_RECORDS == 0 && on_terminal)
            (void)fprintf(stderr, "\rReading the trace: %3.0f%%",
                          100 * (from + (to - from) * trace_reader_progress(reader)));
    }
    if (count >= PROGRESS_RECORDS && on_terminal)
        (void)fputs("\r\033[K", stderr);
    return !trace_reader_error(reader);
}

static void settle_causes(struct profile *profile)
{
    profile->conflicts = report_conflicts_settle(&profile->conflict_count);
    for (size_t i = 0; i < profile->place_count; i++)
        report_conflicts_relabel(report_places_main_object(profile->places[i]), &profile->places[i]->tally);
    for (size_t i = 0; i < profile->object_count; i++)
        report_conflicts_relabel(profile->objects[i], &profile->objects[i]->tally);
    for (size_t i = 0; i < profile->page_count; i++)
        report_conflicts_relabel(profile->pages[i]->object, &profile->pages[i]->tally);
}

bool report_profile_read(struct profile *profile, struct trace_reader *reader)
{
    if (trace_reader_error(reader) || !run_pass(profile, reader, survey, 0, FIRST_PASS))
        return false;
    profile->start = trace_reader_start(reader);
    profile->complete = trace_reader_is_complete(reader);
    profile->interval_ns = profile->ns / PROFILE_INTERVALS + 1;
    report_pages_start(profile->start->page_size);
    if (!trace_reader_rewind(reader) || !run_pass(profile, reader, analyse, FIRST_PASS, 1))
        return false;
    report_regions_finish(&profile->regions);
    profile->places = report_places_ranked(&profile->place_count);
    profile->objects = report_objects_ranked(&profile->object_count);
    profile->pages = report_pages_ranked(PROFILE_HOT_PAGES, &profile->page_count);
    settle_causes(profile);
    return true;
}

double report_profile_thread_ns(const struct profile *profile)
{
    return (double)BASE_MAX(profile->ns, 1) * BASE_MAX(profile->regions.whole.team_size, 1);
}
