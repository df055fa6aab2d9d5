/* The report as JSON. The manual promises these fields: to remove one, or change its meaning, raise the
 * version. */
#include <math.h>

#include "common/base/json.h"
#include "tools/report/output.h"

#define JSON_VERSION 1

static void print_place(struct base_json *json, const char *key, const struct place *place)
{
    if (!place) {
        base_json_text(json, key, NULL);
        return;
    }
    base_json_open(json, key, '{');
    base_json_text(json, "text", place->text);
    base_json_text(json, "file", place->file);
    base_json_number(json, "line", place->file ? (double)place->line : NAN, 0);
    base_json_text(json, "function", place->function);
    base_json_text(json, "inside", place->inside);
    base_json_text(json, "module", place->module ? place->module->path : NULL);
    base_json_address(json, "offset", place->offset);
    base_json_close(json, '}');
}

static void print_cell(struct base_json *json, const struct column *column, union cell cell)
{
    if (column->type < COLUMN_PLACE)
        base_json_text(json, column->key, cell.text);
    else if (column->type == COLUMN_PLACE)
        print_place(json, column->key, cell.place);
    else if (column->type == COLUMN_ADDRESS)
        base_json_address(json, column->key, cell.address);
    else
        base_json_number(json, column->key, cell.number, column->type == COLUMN_SHARE ? 4 : 0);
}

static void print_sheet(struct base_json *json, const struct sheet *sheet)
{
    base_json_open(json, sheet->key, '[');
    for (size_t row = 0; row < sheet->row_count; row++) {
        base_json_open(json, NULL, '{');
        for (size_t i = 0; i < sheet->column_count; i++)
            print_cell(json, &sheet->columns[i], sheet->cells[row * sheet->column_count + i]);
        base_json_close(json, '}');
    }
    base_json_close(json, ']');
}

static void print_sentences(struct base_json *json, const char *key, const struct sentences *sentences)
{
    base_json_open(json, key, '[');
    for (size_t i = 0; i < sentences->count; i++)
        base_json_text(json, NULL, sentences->items[i]);
    base_json_close(json, ']');
}

static void print_finding(struct base_json *json, const struct finding *finding)
{
    base_json_open(json, NULL, '{');
    base_json_text(json, "kind", finding->kind);
    base_json_number(json, "lost_ns", finding->ns, 0);
    base_json_count(json, "faults", finding->faults);
    base_json_text(json, "title", finding->title);
    base_json_text(json, "evidence", finding->evidence);
    base_json_text(json, "advice", finding->advice);
    base_json_text(json, "data", finding->object ? finding->object->name : NULL);
    base_json_open(json, "places", '[');
    for (size_t i = 0; i < FINDING_PLACES && finding->places[i]; i++)
        print_place(json, NULL, finding->places[i]);
    base_json_close(json, ']');
    base_json_close(json, '}');
}

static void print_modules(struct base_json *json)
{
    static const char *const states[] = {[BINARY_LINES] = "lines",
                                         [BINARY_SYMBOLS] = "symbols",
                                         [BINARY_STRIPPED] = "stripped",
                                         [BINARY_CHANGED] = "changed",
                                         [BINARY_MISSING] = "missing"};
    size_t count;
    const struct module *modules = report_modules_all(&count);
    base_json_open(json, "modules", '[');
    for (size_t i = 0; i < count; i++) {
        if (!modules[i].binary)
            continue;
        base_json_open(json, NULL, '{');
        base_json_text(json, "state", states[report_binary_state(modules[i].binary)]);
        base_json_text(json, "path", modules[i].path);
        base_json_close(json, '}');
    }
    base_json_close(json, ']');
}

static void print_history(struct base_json *json, const struct profile *profile)
{
    base_json_count(json, "interval_ns", profile->interval_ns);
    base_json_open(json, "faults_over_time", '[');
    for (unsigned node = 0; node < profile->start->node_count; node++) {
        base_json_open(json, NULL, '[');
        for (unsigned i = 0; i < PROFILE_INTERVALS; i++)
            base_json_count(json, NULL, profile->history[node][i]);
        base_json_close(json, ']');
    }
    base_json_close(json, ']');
}

static void print_totals(struct base_json *json, const struct profile *profile,
                         const struct breakdown *shares)
{
    base_json_count(json, "time_ns", profile->ns);
    base_json_count(json, "faults", profile->tally.faults);
    base_json_number(json, "lost_ns", profile->tally.ns, 0);
    base_json_open(json, "dropped", '{');
    base_json_count(json, "faults", profile->dropped.faults);
    base_json_count(json, "other_records", profile->dropped.others);
    base_json_count(json, "heap_blocks", profile->dropped.thinned_blocks);
    base_json_close(json, '}');
    base_json_open(json, "shares", '{');
    base_json_number(json, "work", shares->work, 4);
    base_json_number(json, "faults", shares->faults, 4);
    base_json_number(json, "barriers", shares->barriers, 4);
    base_json_number(json, "serial", shares->serial, 4);
    base_json_close(json, '}');
}

void report_output_json(FILE *out, const struct report *report)
{
    const struct findings *findings = report->findings;
    struct base_json *json = &(struct base_json){.out = out, .shows_bytes = true};
    base_json_open(json, NULL, '{');
    base_json_count(json, "version", JSON_VERSION);
    base_json_text(json, "command", report->profile->start->command);
    base_json_flag(json, "complete", report->profile->complete);
    print_totals(json, report->profile, &findings->breakdown);
    print_sentences(json, "verdict", &findings->verdict);
    base_json_open(json, "findings", '[');
    for (size_t i = 0; i < findings->count; i++)
        print_finding(json, &findings->items[i]);
    base_json_close(json, ']');
    print_sentences(json, "notes", &findings->notes);
    for (size_t i = 0; i < SHEETS; i++)
        print_sheet(json, &report->sheets->items[i]);
    print_modules(json);
    print_history(json, report->profile);
    base_json_close(json, '}');
}
