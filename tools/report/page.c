/* The report as one HTML page. Its script only sorts tables. No name from the program goes into a script or a
 * style. */
#include <math.h>

#include "tools/report/charts.h"
#include "tools/report/html.h"
#include "tools/report/output.h"

static const char script[] =
#include "tools/report/page.js.inc"
    ;

static void print_place(FILE *out, const struct place *place)
{
    const char *where = place->file ? place->file : place->module ? place->module->path : "";
    report_words_html(out, "<td class=name title=\"", where, "\">");
    report_words_html(out, "<span>", place->text, "</span>");
    if (place->file && place->function) {
        report_words_html(out, "<small title=\"", place->function, "\">");
        report_words_html(out, "", place->short_function, "</small>");
    }
}

static void print_cell(FILE *out, enum column_type type, union cell cell)
{
    static const char *const openings[] = {[COLUMN_WORD] = "<td class=word>",
                                           [COLUMN_NAME] = "<td class=name><span>",
                                           [COLUMN_PROSE] = "<td class=prose>",
                                           [COLUMN_PLACE] = "<td class=word>",
                                           [COLUMN_ADDRESS] = "<td class=name><span>"};
    struct words buffer;
    const char *text = report_sheets_spell(type, cell, &buffer);
    if (type == COLUMN_PLACE && cell.place)
        print_place(out, cell.place);
    else if (type < COLUMN_INDEX)
        report_words_html(out, openings[type], text,
                          type == COLUMN_NAME || type == COLUMN_ADDRESS ? "</span>" : "");
    else {
        PRINT("<td class=number data-value=%.10g", isnan(cell.number) ? -1 : cell.number);
        if (type == COLUMN_SHARE)
            PRINT(" style=--share:%.1f%%", 100 * fmin(cell.number, 1));
        report_words_html(out, ">", text, "");
    }
}

static void print_sheet(FILE *out, const struct sheets *sheets, const struct sheet *sheet)
{
    PRINT("<section id=%s><h2>%s</h2><div class=scroll><table><thead><tr>", sheet->key, sheet->title);
    for (const struct column *column = sheet->columns; column->key; column++) {
        if (report_sheets_show(sheets, column->shown, IN_PAGE))
            PRINT("<th scope=col%s><button>%s</button>", column->type >= COLUMN_INDEX ? " class=number" : "",
                  column->title);
    }
    PRINT("<tbody>");
    for (size_t row = 0; row < sheet->row_count; row++) {
        PRINT("<tr>");
        for (size_t i = 0; i < sheet->column_count; i++) {
            if (report_sheets_show(sheets, sheet->columns[i].shown, IN_PAGE))
                print_cell(out, sheet->columns[i].type, sheet->cells[row * sheet->column_count + i]);
        }
        PRINT("</tr>\n");
    }
    PRINT("</table></div>");
    if (sheet->left_out > 0)
        PRINT("<p class=hint>And %s more, which --top shows.</p>", report_words_count(sheet->left_out).text);
    PRINT("</section>\n");
}

static void print_verdict(FILE *out, const struct report *report)
{
    const struct findings *findings = report->findings;
    PRINT("<section id=verdict><h2>Verdict</h2><p>");
    for (size_t i = 0; i < findings->verdict.count; i++)
        report_words_html(out, "", findings->verdict.items[i], "\n");
    PRINT("</p>");
    report_charts_breakdown(out, &findings->breakdown);
    for (size_t i = 0; i < findings->notes.count; i++)
        report_words_html(out, "<p class=note>", findings->notes.items[i], "</p>\n");
    PRINT("</section>\n");
}

static void print_findings(FILE *out, const struct findings *findings)
{
    PRINT("<section id=findings><h2>What to change</h2><ol>\n");
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        report_words_html(out, "<li><h3>", finding->title, "</h3>");
        report_words_html(out, "<p>", finding->cost, " ");
        report_words_html(out, "", finding->evidence, "</p>");
        report_words_html(out, "<p><b>Fix:</b> ", finding->advice, "</p>\n");
    }
    PRINT("</ol>");
    if (findings->left_out > 0)
        PRINT("<p class=hint>And %zu more, which --top shows.</p>", findings->left_out);
    PRINT("</section>\n");
}

void report_output_page(FILE *out, const struct report *report)
{
    const struct profile *profile = report->profile;
    report_html_begin(out, "openpop report", profile->start->command);
    print_verdict(out, report);
    if (report->findings->count > 0)
        print_findings(out, report->findings);
    if (profile->tally.faults > 0)
        report_charts_history(out, profile);
    PRINT("<div class=pair>");
    if (profile->page_count > 0)
        report_charts_page_map(out, profile);
    if (profile->regions.whole.part_count > 0)
        report_charts_domains(out, profile);
    PRINT("</div>\n");
    for (size_t i = 0; i < SHEETS; i++) {
        const struct sheet *sheet = &report->sheets->items[i];
        if (sheet->row_count > 0 && report_sheets_show(report->sheets, sheet->shown, IN_PAGE))
            print_sheet(out, report->sheets, sheet);
    }
    PRINT("</main>\n<script>\n%s</script>\n</html>\n", script);
}
