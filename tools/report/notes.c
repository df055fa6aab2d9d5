/* What the report could not see, and how to let it. */
#include "tools/report/findings.h"
#include "tools/report/table.h"
#include "tools/report/words.h"

#define NOTE(...)                                                                                            \
    (*TABLE_APPEND(findings->notes.items, findings->notes.count) = report_words_keep(__VA_ARGS__))

static void note_module(struct findings *findings, const struct module *module)
{
    enum report_binary_state state = report_binary_state(module->binary);
    if (state == BINARY_CHANGED)
        NOTE("%s has changed since the run: its build ID differs. No names are taken from it. Trace the new "
             "build, or put the old one back.",
             module->path);
    else if (state == BINARY_MISSING && module->path[0] == '/')
        NOTE("%s is gone or unreadable, so places in it are given as offsets.", module->path);
    if (module->is_system || state == BINARY_CHANGED || state == BINARY_MISSING)
        return;
    if (state != BINARY_LINES)
        NOTE("%s has no debug information, so places in it are given as %s. For source lines, add -g to its "
             "compiler's options, do not strip it, and trace it again.",
             module->path, state == BINARY_SYMBOLS ? "functions" : "offsets");
    if (module->build_id_size == 0)
        NOTE("%s has no build ID, so its names are wrong if it has been rebuilt since the run. Link it with "
             "-Wl,--build-id.",
             module->path);
}

void report_findings_note_limits(struct findings *findings, const struct profile *profile)
{
    const struct trace_dropped *dropped = &profile->dropped;
    if (!profile->complete)
        NOTE("The trace was cut short after %s: the program crashed, was killed or still runs. The figures "
             "cover what was written.",
             report_words_time((double)profile->ns).text);
    if (dropped->faults > 0 || dropped->others > 0)
        NOTE("The recorder dropped %s faults and %s other records for lack of room, so the figures are too "
             "low.",
             report_words_count(dropped->faults).text, report_words_count(dropped->others).text);
    if (dropped->thinned_blocks > 0)
        NOTE("The recorder left out %s heap blocks, as the program allocates very often. Faults on them "
             "count as other memory.",
             report_words_count(dropped->thinned_blocks).text);
    if (report_pages_overflowed())
        NOTE("There were too many pages to follow them all. The busiest were kept, but their own counts may "
             "be too low. The sums for lines and data are exact.");
    if (report_places_overflowed() || report_objects_overflowed())
        NOTE("There were too many places or blocks to name them all. The rest count as other code and other "
             "memory.");
    if (report_conflicts_overflowed())
        NOTE("Too many pieces of data have faults to judge them all. Later ones are ranked, but draw no "
             "finding.");
    if (profile->regions.overflowed)
        NOTE("There were too many regions, threads or decisions to list them all. The later ones are left "
             "out.");
    size_t count;
    const struct module *modules = report_modules_all(&count);
    for (size_t i = 0; i < count; i++) {
        if (modules[i].binary)
            note_module(findings, &modules[i]);
    }
}
