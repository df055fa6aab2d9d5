#include "tools/report/charts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/report/html.h"
#include "tools/report/output.h"
#include "tools/report/table.h"

#define MOST_MAP_ROWS 8
/* Data with a smaller share of the time lost gets no row in the map, unless it is among the first rows. */
#define LEAST_MAP_SHARE 0.005
#define FEWEST_MAP_ROWS 3
#define TIME_MARKS 4

void report_charts_breakdown(FILE *out, const struct breakdown *shares)
{
    const struct {
        const char *name, *label;
        double share;
    } parts[] = {{"work", "Parallel work", shares->work},
                 {"faults", "Waiting for pages", shares->faults},
                 {"barriers", "Waiting for one another", shares->barriers},
                 {"serial", "Serial code", shares->serial}};
    PRINT("<div class=bar>");
    for (size_t i = 0; i < BASE_COUNT(parts); i++)
        report_html_segment(out, parts[i].name, parts[i].share, parts[i].label);
    PRINT("</div><div class=legend>");
    for (size_t i = 0; i < BASE_COUNT(parts); i++) {
        if (parts[i].share > 0)
            report_html_key(
                out, parts[i].name,
                report_words_keep("%s: %s", parts[i].label, report_words_share(parts[i].share).text));
    }
    PRINT("</div>\n");
}

void report_charts_history(FILE *out, const struct profile *profile)
{
    unsigned nodes = profile->start->node_count;
    uint64_t peak = 1;
    for (unsigned i = 0; i < nodes * PROFILE_INTERVALS; i++)
        peak = BASE_MAX(peak, profile->history[i / PROFILE_INTERVALS][i % PROFILE_INTERVALS]);
    PRINT("<section id=history><h2>Faults over time</h2><p class=hint>A bar is %s. The tallest is %s "
          "fault%s.</p><div class=rows style=--height:%upx>\n",
          report_words_time((double)profile->interval_ns).text, report_words_count(peak).text,
          report_words_plural(peak), BASE_MAX(96 / nodes, 22));
    for (unsigned node = 0; node < nodes; node++) {
        PRINT("<span>Node %u</span><div class=columns>", node);
        for (unsigned i = 0; i < PROFILE_INTERVALS; i++) {
            uint64_t faults = profile->history[node][i];
            if (faults > 0)
                PRINT("<i class=faults style=height:%.1f%% title=\"%s at %s\"></i>",
                      100 * (double)faults / (double)peak, report_words_count(faults).text,
                      report_words_time((double)(i * profile->interval_ns)).text);
            else
                PRINT("<i></i>");
        }
        PRINT("</div><span class=number>%s</span>\n", report_words_count(profile->nodes[node].faults).text);
    }
    PRINT("<span></span><div class=axis>");
    for (unsigned i = 0; i <= TIME_MARKS; i++)
        PRINT("<span>%s</span>", report_words_time((double)profile->ns * i / TIME_MARKS).text);
    PRINT("</div></div></section>\n");
}

static int by_address(const void *left, const void *right)
{
    return TABLE_ORDER((*(struct hot_page *const *)left)->address,
                       (*(struct hot_page *const *)right)->address);
}

/* Returns a bit for each cause that it drew. */
static unsigned print_map_row(FILE *out, const struct profile *profile, struct hot_page *const *pages,
                              const struct object *object)
{
    unsigned causes = 0;
    for (size_t i = 0; i < profile->page_count; i++) {
        const struct hot_page *page = pages[i];
        if (page->object != object)
            continue;
        if (!causes)
            report_words_html(out, "<span class=name>", object->name, "</span><div class=squares>");
        enum cause cause = report_tally_main_cause(&page->tally);
        causes |= 1U << cause;
        double heat = sqrt(page->tally.ns / BASE_MAX(profile->pages[0]->tally.ns, 1));
        PRINT("<i class=cause%d style=opacity:%.2f title=\"0x%" PRIx64 ": %s, %s in %s fault%s\"></i>", cause,
              0.25 + 0.75 * heat, page->address, report_tally_cause_name(cause),
              report_words_time(page->tally.ns).text, report_words_count(page->tally.faults).text,
              report_words_plural(page->tally.faults));
    }
    PRINT("%s", causes ? "</div>\n" : "");
    return causes;
}

void report_charts_page_map(FILE *out, const struct profile *profile)
{
    struct hot_page **pages = base_alloc(profile->page_count, sizeof *pages);
    memcpy(pages, profile->pages, profile->page_count * sizeof *pages);
    TABLE_SORT(pages, profile->page_count, by_address);
    PRINT("<section id=map><h2>Hot pages</h2><p class=hint>One square a page, by address. Stronger colours "
          "lost more time.</p><div class=rows>\n");
    unsigned causes = 0;
    for (size_t i = 0, rows = 0; i < profile->object_count && rows < MOST_MAP_ROWS; i++) {
        if (rows >= FEWEST_MAP_ROWS && profile->objects[i]->tally.ns < LEAST_MAP_SHARE * profile->tally.ns)
            break;
        unsigned drawn = print_map_row(out, profile, pages, profile->objects[i]);
        rows += drawn != 0;
        causes |= drawn;
    }
    PRINT("</div><div class=legend>");
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        if (causes & 1U << cause)
            report_html_key(out, report_words_keep("cause%d", cause), report_tally_cause_name(cause));
    }
    PRINT("</div></section>\n");
    free(pages);
}

void report_charts_domains(FILE *out, const struct profile *profile)
{
    const struct region *whole = &profile->regions.whole;
    double longest = 1;
    for (size_t i = 0; i < whole->part_count; i++)
        longest = BASE_MAX(longest, report_regions_total(whole->parts[i].spent));
    PRINT("<section id=shares><h2>Each domain's share of the work</h2><p class=hint>The bars are its "
          "threads' time in parallel regions.</p><div class=rows>\n");
    for (const struct part *part = whole->parts; part < whole->parts + whole->part_count; part++) {
        PRINT("<span>Domain %u%s</span><div class=bar>", part->domain,
              report_profile_is_job(profile) ? report_words_keep(", node %u", part->node) : "");
        report_html_segment(out, "work", part->spent.work_ns / longest,
                            report_words_time(part->spent.work_ns).text);
        report_html_segment(out, "faults", part->spent.fault_ns / longest,
                            report_words_time(part->spent.fault_ns).text);
        report_html_segment(out, "barriers", part->spent.barrier_ns / longest,
                            report_words_time(part->spent.barrier_ns).text);
        PRINT("</div><b class=number>%.0f%%</b>\n",
              100 * part->spent.work_ns / BASE_MAX(whole->spent.work_ns, 1));
    }
    PRINT("</div><div class=legend>");
    report_html_key(out, "work", "Work");
    if (report_profile_is_job(profile))
        report_html_key(out, "faults", "Waiting for pages");
    report_html_key(out, "barriers", "Waiting for one another");
    PRINT("</div></section>\n");
}
