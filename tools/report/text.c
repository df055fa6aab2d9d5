/* The report as text, for a terminal. */
#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/report/output.h"

#define WIDTH 100
#define WIDEST_CELL 44
#define CUT "..."

/* Breaks at spaces. The first line begins with `lead`, and the others with as many spaces. */
static void wrap(FILE *out, const char *lead, const char *text)
{
    char *rest = report_words_printable(text);
    size_t indent = strlen(lead), column = indent;
    PRINT("%s", lead);
    for (const char *word; (word = strsep(&rest, " "));) {
        size_t width = report_words_width(word);
        if (column > indent && column + 1 + width > WIDTH) {
            PRINT("\n%*s", (int)indent, "");
            column = indent;
        }
        PRINT("%s%s", column > indent ? " " : "", word);
        column += (column > indent) + width;
    }
    PRINT("\n");
}

/* A long name loses its middle. */
static char *fit(const struct sheet *sheet, size_t row, size_t column)
{
    struct words buffer;
    char *text = report_words_printable(report_sheets_spell(
        sheet->columns[column].type, sheet->cells[row * sheet->column_count + column], &buffer));
    size_t width = report_words_width(text), kept = (WIDEST_CELL - strlen(CUT)) / 2;
    if (width > WIDEST_CELL) {
        const char *end = text + report_words_prefix(text, width - kept);
        memmove(mempcpy(text + report_words_prefix(text, kept), CUT, strlen(CUT)), end, strlen(end) + 1);
    }
    return text;
}

/* `owed` is the previous cell's padding. It is printed only now, so that no line ends in spaces. */
static void print_cell(FILE *out, const char *text, enum column_type type, size_t width, size_t *owed)
{
    size_t padding = width - report_words_width(text);
    bool right = type >= COLUMN_INDEX;
    PRINT("%*s%s", (int)(2 + *owed + (right ? padding : 0)), "", text);
    *owed = right ? 0 : padding;
}

/* A column that is not shown has a width of 0. */
static size_t *measure(const struct sheets *sheets, const struct sheet *sheet)
{
    size_t *widths = base_alloc(sheet->column_count, sizeof *widths);
    for (size_t i = 0; i < sheet->column_count; i++) {
        const struct column *column = &sheet->columns[i];
        if (!report_sheets_show(sheets, column->shown, IN_TEXT) || column->type == COLUMN_PROSE)
            continue;
        widths[i] = strlen(column->title);
        for (size_t row = 0; row < sheet->row_count; row++) {
            size_t width = report_words_width(fit(sheet, row, i));
            widths[i] = BASE_MAX(widths[i], width);
        }
    }
    return widths;
}

static void print_row(FILE *out, const struct sheet *sheet, size_t row, const size_t *widths)
{
    size_t owed = 0;
    for (size_t i = 0; i < sheet->column_count; i++) {
        if (widths[i] > 0)
            print_cell(out, fit(sheet, row, i), sheet->columns[i].type, widths[i], &owed);
    }
    PRINT("\n");
    /* Rows with the same sentences have them once, below the last. */
    const union cell *last = &sheet->cells[(row + 1) * sheet->column_count - 1];
    if (sheet->columns[sheet->column_count - 1].type == COLUMN_PROSE &&
        (row + 1 == sheet->row_count || strcmp(last->text, last[sheet->column_count].text) != 0))
        wrap(out, "      ", last->text);
}

static void print_sheet(FILE *out, const struct sheets *sheets, const struct sheet *sheet)
{
    size_t *widths = measure(sheets, sheet), owed = 0;
    PRINT("\n%s\n", sheet->title);
    for (size_t i = 0; i < sheet->column_count; i++) {
        if (widths[i] > 0)
            print_cell(out, sheet->columns[i].title, sheet->columns[i].type, widths[i], &owed);
    }
    PRINT("\n");
    for (size_t row = 0; row < sheet->row_count; row++)
        print_row(out, sheet, row, widths);
    if (sheet->left_out > 0)
        PRINT("  and %s more, which --top shows\n", report_words_count(sheet->left_out).text);
    free(widths);
}

void report_output_text(FILE *out, const struct report *report)
{
    const struct findings *findings = report->findings;
    wrap(out, "Trace of ", report->profile->start->command);
    PRINT("\n");
    for (size_t i = 0; i < findings->verdict.count; i++)
        wrap(out, "", findings->verdict.items[i]);
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        const char *number = report_words_keep("%zu. ", i + 1),
                   *indent = report_words_keep("%*s", (int)strlen(number), "");
        PRINT("\n");
        wrap(out, number, finding->title);
        wrap(out, indent, report_words_keep("%s %s", finding->cost, finding->evidence));
        wrap(out, report_words_keep("%sFix: ", indent), finding->advice);
    }
    if (findings->left_out > 0)
        PRINT("\nAnd %zu more finding%s, which --top shows.\n", findings->left_out,
              report_words_plural(findings->left_out));
    for (size_t i = 0; i < findings->notes.count; i++) {
        PRINT("%s", i == 0 ? "\n" : "");
        wrap(out, "Note: ", findings->notes.items[i]);
    }
    for (size_t i = 0; i < SHEETS; i++) {
        const struct sheet *sheet = &report->sheets->items[i];
        if (sheet->row_count > 0 && report_sheets_show(report->sheets, sheet->shown, IN_TEXT))
            print_sheet(out, report->sheets, sheet);
    }
}
