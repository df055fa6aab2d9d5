/* The page's pictures, made of plain elements so that they follow its width and its colours. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "tools/report/output.h"
#include "tools/report/table.h"

#define MOST_MAP_ROWS 8
/* Of the time lost. The first rows are drawn even with less. */
#define LEAST_MAP_SHARE 0.005
#define FEWEST_MAP_ROWS 3
#define TIME_MARKS 4

/* `name` is also a class in page.css. */
static void print_key(FILE *out, const char *name, const char *label)
{
    PRINT("<span><i class=%s></i>", name);
    output_html(out, "", label, "</span>");
}

static void print_segment(FILE *out, const char *name, double share, const char *label)
{
    if (share > 0)
        PRINT("<i class=%s style=width:%.2f%% title=\"%s\"></i>", name, 100 * share, label);
}

void output_breakdown(FILE *out, const struct report *report)
{
    const struct breakdown *shares = &report->findings->breakdown;
    const struct {
        const char *name, *label;
        double share;
    } parts[] = {{"work", "Parallel work", shares->work},
                 {"faults", "Waiting for pages", shares->faults},
                 {"barriers", "Waiting for one another", shares->barriers},
                 {"serial", "Serial code", shares->serial}};
    PRINT("<div class=bar>");
    for (size_t i = 0; i < BASE_COUNT(parts); i++)
        print_segment(out, parts[i].name, parts[i].share, parts[i].label);
    PRINT("</div><div class=legend>");
    for (size_t i = 0; i < BASE_COUNT(parts); i++) {
        if (parts[i].share > 0)
            print_key(out, parts[i].name,
                      words_keep("%s: %s", parts[i].label, words_share(parts[i].share).text));
    }
    PRINT("</div>\n");
}

void output_history(FILE *out, const struct profile *profile)
{
    unsigned nodes = profile->start->node_count;
    uint64_t peak = 1;
    for (unsigned i = 0; i < nodes * PROFILE_INTERVALS; i++)
        peak = BASE_MAX(peak, profile->history[i / PROFILE_INTERVALS][i % PROFILE_INTERVALS]);
    PRINT("<section id=history><h2>Faults over time</h2><p class=hint>A bar is %s. The tallest is %s "
          "fault%s.</p><div class=rows style=--height:%upx>\n",
          words_time((double)profile->interval_ns).text, words_count(peak).text, words_plural(peak),
          BASE_MAX(96 / nodes, 22));
    for (unsigned node = 0; node < nodes; node++) {
        PRINT("<span>Node %u</span><div class=columns>", node);
        for (unsigned i = 0; i < PROFILE_INTERVALS; i++) {
            uint64_t faults = profile->history[node][i];
            if (faults > 0)
                PRINT("<i class=faults style=height:%.1f%% title=\"%s at %s\"></i>",
                      100 * (double)faults / (double)peak, words_count(faults).text,
                      words_time((double)(i * profile->interval_ns)).text);
            else
                PRINT("<i></i>");
        }
        PRINT("</div><span class=number>%s</span>\n", words_count(profile->nodes[node].faults).text);
    }
    PRINT("<span></span><div class=axis>");
    for (unsigned i = 0; i <= TIME_MARKS; i++)
        PRINT("<span>%s</span>", words_time((double)profile->ns * i / TIME_MARKS).text);
    PRINT("</div></div></section>\n");
}

static int by_address(const void *left, const void *right)
{
    return TABLE_ORDER(((const struct hot_page *)left)->address, ((const struct hot_page *)right)->address);
}

/* Returns a bit for each cause that it drew. */
static unsigned print_map_row(FILE *out, const struct profile *profile, const struct hot_page *pages,
                              const struct object *object)
{
    unsigned causes = 0;
    for (const struct hot_page *page = pages; page < pages + profile->page_count; page++) {
        if (page->object != object)
            continue;
        if (!causes)
            output_html(out, "<span class=name>", object->name, "</span><div class=squares>");
        enum cause cause = tally_main_cause(&page->tally);
        causes |= 1U << cause;
        double heat = sqrt(page->tally.ns / BASE_MAX(profile->pages[0].tally.ns, 1));
        PRINT("<i class=cause%d style=opacity:%.2f title=\"0x%" PRIx64 ": %s, %s in %s fault%s\"></i>", cause,
              0.25 + 0.75 * heat, page->address, tally_cause_name(cause), words_time(page->tally.ns).text,
              words_count(page->tally.faults).text, words_plural(page->tally.faults));
    }
    PRINT("%s", causes ? "</div>\n" : "");
    return causes;
}

void output_page_map(FILE *out, const struct profile *profile)
{
    struct hot_page *pages = base_alloc(profile->page_count, sizeof *pages);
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
            print_key(out, words_keep("cause%d", cause), tally_cause_name(cause));
    }
    PRINT("</div></section>\n");
    free(pages);
}

void output_domains(FILE *out, const struct profile *profile)
{
    const struct region *whole = &profile->regions.whole;
    double longest = 1;
    for (size_t i = 0; i < whole->part_count; i++)
        longest = BASE_MAX(longest, regions_total(whole->parts[i].spent));
    PRINT("<section id=shares><h2>Each domain's share of the work</h2><p class=hint>The bars are its "
          "threads' time in parallel regions.</p><div class=rows>\n");
    for (const struct part *part = whole->parts; part < whole->parts + whole->part_count; part++) {
        PRINT("<span>Domain %u%s</span><div class=bar>", part->domain,
              profile_is_job(profile) ? words_keep(", node %u", part->node) : "");
        print_segment(out, "work", part->spent.work_ns / longest, words_time(part->spent.work_ns).text);
        print_segment(out, "faults", part->spent.fault_ns / longest, words_time(part->spent.fault_ns).text);
        print_segment(out, "barriers", part->spent.barrier_ns / longest,
                      words_time(part->spent.barrier_ns).text);
        PRINT("</div><b class=number>%.0f%%</b>\n",
              100 * part->spent.work_ns / BASE_MAX(whole->spent.work_ns, 1));
    }
    PRINT("</div><div class=legend>");
    print_key(out, "work", "Work");
    if (profile_is_job(profile))
        print_key(out, "faults", "Waiting for pages");
    print_key(out, "barriers", "Waiting for one another");
    PRINT("</div></section>\n");
}
