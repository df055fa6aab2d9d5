#include "tools/report/sheets.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/compiler.h"
#include "tools/report/table.h"

#define NUMBER(value)                                                                                        \
    {                                                                                                        \
        .number = (double)(value)                                                                            \
    }
#define ROW(sheet, ...) add_row(sheet, (const union cell[]){__VA_ARGS__})

/* What every ranking by faults has. */
#define TALLY_COLUMNS                                                                                        \
    {"lost_ns", "Time lost", COLUMN_TIME, IN_BOTH}, {"share", "Share", COLUMN_SHARE, IN_BOTH},               \
        {"faults", "Faults", COLUMN_COUNT, IN_BOTH}, {"writes", "Writes", COLUMN_COUNT, IN_PAGE},            \
    {                                                                                                        \
        "cause", "Main cause", COLUMN_WORD, IN_BOTH                                                          \
    }
#define TALLY_CELLS(counted)                                                                                 \
    NUMBER((counted).ns), NUMBER(share_of((counted).ns, profile->tally.ns)), NUMBER((counted).faults),       \
        NUMBER((counted).writes),                                                                            \
    {                                                                                                        \
        (counted).faults > 0 ? report_tally_cause_name(report_tally_main_cause(&(counted))) : NULL           \
    }

static double share_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static void begin(struct sheet *sheet, const char *key, const char *title, const struct column *columns,
                  unsigned shown)
{
    *sheet = (struct sheet){.key = key, .title = title, .columns = columns, .shown = shown};
    while (columns[sheet->column_count].key)
        sheet->column_count++;
}

static void add_row(struct sheet *sheet, const union cell *cells)
{
    size_t count = sheet->row_count++ * sheet->column_count;
    for (size_t i = 0; i < sheet->column_count; i++)
        *TABLE_APPEND(sheet->cells, count) = cells[i];
}

static size_t take(struct sheet *sheet, size_t count, size_t most)
{
    sheet->left_out += count - BASE_MIN(count, most);
    return BASE_MIN(count, most);
}

static void list_lines(struct sheet *sheet, const struct profile *profile, size_t most)
{
    static const struct column columns[] = {{"place", "Line", COLUMN_PLACE, IN_BOTH},
                                            TALLY_COLUMNS,
                                            {"data", "Mostly on", COLUMN_NAME, IN_BOTH},
                                            {0}};
    begin(sheet, "lines", "Source lines by time lost to faults", columns, IN_BOTH);
    for (size_t i = 0, count = take(sheet, profile->place_count, most); i < count; i++) {
        const struct place *place = profile->places[i];
        const struct object *object = report_places_main_object(place);
        ROW(sheet, {.place = place}, TALLY_CELLS(place->tally), {object ? object->name : NULL});
    }
}

static void list_data(struct sheet *sheet, const struct profile *profile, size_t most)
{
    static const struct column columns[] = {
        {"name", "Data", COLUMN_NAME, IN_BOTH}, TALLY_COLUMNS,
        {"kind", "Kind", COLUMN_WORD, IN_BOTH}, {"bytes", "Size", COLUMN_BYTES, IN_BOTH},
        {"site", NULL, COLUMN_PLACE, 0},        {0}};
    begin(sheet, "data", "Globals and allocation sites by time lost to faults", columns, IN_BOTH);
    for (size_t i = 0, count = take(sheet, profile->object_count, most); i < count; i++) {
        const struct object *object = profile->objects[i];
        ROW(sheet, {object->name}, TALLY_CELLS(object->tally), {report_objects_kind_name(object->kind)},
            NUMBER(object->size > 0 ? (double)object->size : NAN), {.place = object->site});
    }
}

static void list_pages(struct sheet *sheet, const struct profile *profile, size_t most)
{
    static const struct column columns[] = {{"address", "Page", COLUMN_ADDRESS, IN_PAGE},
                                            TALLY_COLUMNS,
                                            {"data", "Holds", COLUMN_NAME, IN_PAGE},
                                            {0}};
    begin(sheet, "pages", "Pages by time lost to faults", columns, IN_PAGE);
    for (size_t i = 0; i < BASE_MIN(profile->page_count, most); i++) {
        const struct hot_page *page = profile->pages[i];
        ROW(sheet, {.address = page->address}, TALLY_CELLS(page->tally), {page->object->name});
    }
}

static void list_nodes(struct sheet *sheet, const struct profile *profile)
{
    static const struct column columns[] = {{"node", "Node", COLUMN_INDEX, IN_PAGE}, TALLY_COLUMNS, {0}};
    begin(sheet, "nodes", "Nodes", columns, IN_PAGE | ONLY_JOBS);
    for (unsigned node = 0; node < profile->start->node_count; node++)
        ROW(sheet, NUMBER(node), TALLY_CELLS(profile->nodes[node]));
}

static void list_regions(struct sheet *sheet, const struct profile *profile, size_t most)
{
    static const struct column columns[] = {{"place", "Region", COLUMN_PLACE, IN_BOTH},
                                            {"time_ns", "Time", COLUMN_TIME, IN_BOTH},
                                            {"calls", "Calls", COLUMN_COUNT, IN_BOTH},
                                            {"team_size", "Threads", COLUMN_COUNT, IN_BOTH},
                                            {"work_share", "Work", COLUMN_SHARE, IN_BOTH},
                                            {"fault_share", "Page wait", COLUMN_SHARE, IN_BOTH | ONLY_JOBS},
                                            {"barrier_share", "Barrier wait", COLUMN_SHARE, IN_BOTH},
                                            {"imbalance", "Imbalance", COLUMN_SHARE, IN_BOTH},
                                            {"faults", "Faults", COLUMN_COUNT, IN_PAGE | ONLY_JOBS},
                                            {"level", NULL, COLUMN_COUNT, 0},
                                            {0}};
    begin(sheet, "regions", "Parallel regions by time", columns, IN_BOTH);
    for (size_t i = 0, count = take(sheet, profile->regions.count, most); i < count; i++) {
        const struct region *region = &profile->regions.ranked[i];
        double total = report_regions_total(region->spent);
        ROW(sheet, {.place = region->place}, NUMBER(region->ns), NUMBER(region->calls),
            NUMBER(region->team_size), NUMBER(share_of(region->spent.work_ns, total)),
            NUMBER(share_of(region->spent.fault_ns, total)),
            NUMBER(share_of(region->spent.barrier_ns, total)), NUMBER(region->imbalance),
            NUMBER(region->faults), NUMBER(region->level));
    }
}

/* The sheet for all regions together leaves out the first column. */
static const struct column part_columns[] = {{"place", "Region", COLUMN_PLACE, IN_BOTH},
                                             {"domain", "Domain", COLUMN_INDEX, IN_BOTH},
                                             {"node", "Node", COLUMN_INDEX, IN_BOTH | ONLY_JOBS},
                                             {"cpus", "CPUs", COLUMN_COUNT, IN_PAGE},
                                             {"threads", "Threads", COLUMN_COUNT, IN_BOTH},
                                             {"share", "Share of work", COLUMN_SHARE, IN_BOTH},
                                             {"work_ns", "Work", COLUMN_TIME, IN_BOTH},
                                             {"fault_ns", "Page wait", COLUMN_TIME, IN_BOTH | ONLY_JOBS},
                                             {"barrier_ns", "Barrier wait", COLUMN_TIME, IN_BOTH},
                                             {0}};

static void add_parts(struct sheet *sheet, const struct profile *profile, const struct region *region)
{
    for (size_t i = 0; i < region->part_count; i++) {
        const struct part *part = &region->parts[i];
        const union cell cells[] = {{.place = region->place},
                                    NUMBER(part->domain),
                                    NUMBER(part->node),
                                    NUMBER(profile->domain_cpus[part->domain]),
                                    NUMBER(part->threads),
                                    NUMBER(share_of(part->spent.work_ns, region->spent.work_ns)),
                                    NUMBER(part->spent.work_ns),
                                    NUMBER(part->spent.fault_ns),
                                    NUMBER(part->spent.barrier_ns)};
        add_row(sheet, cells + (sheet->columns - part_columns));
    }
}

static void list_parts(struct sheet *sheet, const struct profile *profile, size_t most)
{
    /* With one domain it repeats the regions, and with one region the domains. */
    bool repeats = profile->regions.whole.part_count < 2 || profile->regions.count < 2;
    begin(sheet, "region_domains", "Regions by domain", part_columns,
          repeats                          ? 0
          : report_profile_is_job(profile) ? IN_PAGE
                                           : IN_BOTH);
    for (size_t i = 0; i < BASE_MIN(profile->regions.count, most); i++)
        add_parts(sheet, profile, &profile->regions.ranked[i]);
}

static void add_decisions(struct sheet *sheet, const struct profile *profile, enum trace_subject subject,
                          size_t most)
{
    static const char *const names[] = {
        [TRACE_OF_LOOP] = "loop", [TRACE_OF_PLACEMENT] = "move", [TRACE_OF_BALANCE] = "balance"};
    for (size_t i = 0, count = 0; i < profile->regions.decision_count; i++) {
        const struct decision *decision = &profile->regions.decisions[i];
        if (decision->subject != subject)
            continue;
        if (count++ >= most) {
            sheet->left_out++;
            continue;
        }
        /* The loop of a `parallel for` is known by its region. */
        bool is_combined = decision->code == decision->function;
        const struct place *place = subject == TRACE_OF_LOOP && !is_combined
                                        ? report_places_of_call(decision->code)
                                    : decision->function ? report_places_of_region(decision->function)
                                                         : NULL;
        ROW(sheet, {names[subject]}, {.place = place},
            NUMBER(subject == TRACE_OF_PLACEMENT ? (double)decision->time : NAN), {decision->decision},
            {decision->reason});
    }
}

static void list_decisions(struct sheet *sheet, const struct profile *profile, size_t most)
{
    static const struct column columns[] = {{"subject", "Of", COLUMN_WORD, IN_BOTH},
                                            {"place", "At", COLUMN_PLACE, IN_BOTH},
                                            {"time_ns", "When", COLUMN_TIME, IN_BOTH | ONLY_JOBS},
                                            {"decision", "Decision", COLUMN_WORD, IN_BOTH},
                                            {"reason", "Reason", COLUMN_PROSE, IN_BOTH},
                                            {0}};
    begin(sheet, "decisions", "Placement", columns, IN_BOTH);
    for (size_t i = 0, count = take(sheet, report_profile_is_job(profile) ? profile->regions.count : 0, most);
         i < count; i++) {
        const struct region *region = &profile->regions.ranked[i];
        const char *unsaid =
            report_words_keep("It had threads on %u of %u nodes. The trace ends before the reason.",
                              job_nodes_count(&region->nodes), profile->start->node_count);
        ROW(sheet, {"region"}, {.place = region->place}, NUMBER(NAN), {region->decision},
            {region->reason ? region->reason : unsaid});
    }
    add_decisions(sheet, profile, TRACE_OF_LOOP, most);
    add_decisions(sheet, profile, TRACE_OF_PLACEMENT, most);
    add_decisions(sheet, profile, TRACE_OF_BALANCE, most);
}

void report_sheets_make(struct sheets *sheets, const struct profile *profile, size_t most)
{
    struct sheet *items = sheets->items;
    sheets->of_job = report_profile_is_job(profile);
    list_lines(&items[SHEET_LINES], profile, most);
    list_data(&items[SHEET_DATA], profile, most);
    list_regions(&items[SHEET_REGIONS], profile, most);
    list_parts(&items[SHEET_PARTS], profile, most);
    begin(&items[SHEET_DOMAINS], "domains", "Domains, over all regions", part_columns + 1, IN_BOTH);
    add_parts(&items[SHEET_DOMAINS], profile, &profile->regions.whole);
    list_decisions(&items[SHEET_DECISIONS], profile, most);
    list_nodes(&items[SHEET_NODES], profile);
    list_pages(&items[SHEET_PAGES], profile, most);
}

const char *report_sheets_spell(enum column_type type, union cell cell, struct words *buffer)
{
    if (type == COLUMN_PLACE)
        return cell.place ? cell.place->text : "-";
    if (type < COLUMN_PLACE)
        return cell.text ? cell.text : "-";
    if (type == COLUMN_ADDRESS)
        (void)snprintf(buffer->text, sizeof buffer->text, "0x%" PRIx64, cell.address);
    else if (isnan(cell.number))
        return "-";
    else if (type == COLUMN_TIME)
        *buffer = report_words_time(cell.number);
    else if (type == COLUMN_SHARE)
        *buffer = report_words_share(cell.number);
    else if (type == COLUMN_BYTES)
        *buffer = report_words_bytes(cell.number);
    else
        *buffer = report_words_count(cell.number < 0x1p64 ? (uint64_t)cell.number : UINT64_MAX);
    return buffer->text;
}
