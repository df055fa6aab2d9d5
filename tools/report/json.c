/* docs/report.md describes the fields. One that is removed, or changes its meaning, raises the version. */
#include <inttypes.h>
#include <math.h>

#include "tools/report/output.h"

#define JSON_VERSION 1

static void string(FILE *out, const char *before, const char *text)
{
    PRINT("%s%s", before, text ? "\"" : "null");
    if (text) {
        words_write(out, WORDS_JSON, text);
        PRINT("\"");
    }
}

static const char *separator(size_t index)
{
    return index == 0 ? "\n    " : ",\n    ";
}

static void print_place(FILE *out, const struct place *place)
{
    if (!place) {
        PRINT("null");
        return;
    }
    string(out, "{\"text\": ", place->text);
    string(out, ", \"file\": ", place->file);
    if (place->file)
        PRINT(", \"line\": %u", place->line);
    else
        PRINT(", \"line\": null");
    string(out, ", \"function\": ", place->function);
    string(out, ", \"inside\": ", place->inside);
    string(out, ", \"module\": ", place->module ? place->module->path : NULL);
    PRINT(", \"offset\": \"0x%" PRIx64 "\"}", place->offset);
}

static void print_cell(FILE *out, enum column_type type, union cell cell)
{
    if (type < COLUMN_PLACE)
        string(out, "", cell.text);
    else if (type == COLUMN_PLACE)
        print_place(out, cell.place);
    else if (type == COLUMN_ADDRESS)
        PRINT("\"0x%" PRIx64 "\"", cell.address);
    else if (isnan(cell.number))
        PRINT("null");
    else
        PRINT("%.*f", type == COLUMN_SHARE ? 4 : 0, cell.number);
}

static void print_sheet(FILE *out, const struct sheet *sheet)
{
    PRINT("  \"%s\": [", sheet->key);
    for (size_t row = 0; row < sheet->row_count; row++) {
        PRINT("%s", separator(row));
        for (size_t i = 0; i < sheet->column_count; i++) {
            PRINT("%s\"%s\": ", i == 0 ? "{" : ", ", sheet->columns[i].key);
            print_cell(out, sheet->columns[i].type, sheet->cells[row * sheet->column_count + i]);
        }
        PRINT("}");
    }
    PRINT("],\n");
}

static void print_sentences(FILE *out, const char *key, const struct sentences *sentences)
{
    PRINT("  \"%s\": [", key);
    for (size_t i = 0; i < sentences->count; i++)
        string(out, separator(i), sentences->items[i]);
    PRINT("],\n");
}

static void print_findings(FILE *out, const struct findings *findings)
{
    PRINT("  \"findings\": [");
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        PRINT("%s{\"kind\": \"%s\", \"lost_ns\": %.0f, \"faults\": %" PRIu64, separator(i), finding->kind,
              finding->ns, finding->faults);
        string(out, ", \"title\": ", finding->title);
        string(out, ", \"evidence\": ", finding->evidence);
        string(out, ", \"advice\": ", finding->advice);
        string(out, ", \"data\": ", finding->object ? finding->object->name : NULL);
        PRINT(", \"places\": [");
        for (size_t j = 0; j < FINDING_PLACES && finding->places[j]; j++) {
            PRINT("%s", j > 0 ? ", " : "");
            print_place(out, finding->places[j]);
        }
        PRINT("]}");
    }
    PRINT("],\n");
}

static void print_modules(FILE *out)
{
    static const char *const states[] = {[BINARY_LINES] = "lines",
                                         [BINARY_SYMBOLS] = "symbols",
                                         [BINARY_STRIPPED] = "stripped",
                                         [BINARY_CHANGED] = "changed",
                                         [BINARY_MISSING] = "missing"};
    size_t count, printed = 0;
    const struct module *modules = modules_all(&count);
    PRINT("  \"modules\": [");
    for (size_t i = 0; i < count; i++) {
        if (!modules[i].binary)
            continue;
        PRINT("%s{\"state\": \"%s\"", separator(printed++), states[binary_state(modules[i].binary)]);
        string(out, ", \"path\": ", modules[i].path);
        PRINT("}");
    }
    PRINT("],\n");
}

static void print_history(FILE *out, const struct profile *profile)
{
    PRINT("  \"interval_ns\": %" PRIu64 ",\n  \"faults_over_time\": [", profile->interval_ns);
    for (unsigned node = 0; node < profile->start->node_count; node++) {
        PRINT("%s", separator(node));
        for (unsigned i = 0; i < PROFILE_INTERVALS; i++)
            PRINT("%c%" PRIu64, i == 0 ? '[' : ',', profile->history[node][i]);
        PRINT("]");
    }
    PRINT("]\n");
}

void output_json(FILE *out, const struct report *report)
{
    const struct profile *profile = report->profile;
    const struct breakdown *shares = &report->findings->breakdown;
    PRINT("{\n  \"version\": %d,\n", JSON_VERSION);
    string(out, "  \"command\": ", profile->start->command);
    PRINT(",\n  \"complete\": %s,\n", profile->complete ? "true" : "false");
    PRINT("  \"time_ns\": %" PRIu64 ",\n  \"faults\": %" PRIu64 ",\n  \"lost_ns\": %.0f,\n", profile->ns,
          profile->tally.faults, profile->tally.ns);
    PRINT("  \"dropped\": {\"faults\": %" PRIu64 ", \"other_records\": %" PRIu64 ", \"heap_blocks\": %" PRIu64
          "},\n",
          profile->dropped.faults, profile->dropped.others, profile->dropped.thinned_blocks);
    PRINT("  \"shares\": {\"work\": %.4f, \"faults\": %.4f, \"barriers\": %.4f, \"serial\": %.4f},\n",
          shares->work, shares->faults, shares->barriers, shares->serial);
    print_sentences(out, "verdict", &report->findings->verdict);
    print_findings(out, report->findings);
    print_sentences(out, "notes", &report->findings->notes);
    for (size_t i = 0; i < SHEETS; i++)
        print_sheet(out, &report->sheets->items[i]);
    print_modules(out);
    print_history(out, profile);
    PRINT("}\n");
}
