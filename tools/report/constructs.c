#include "tools/report/constructs.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/compiler.h"
#include "tools/report/words.h"

static unsigned construct_of(const char *entry_point)
{
    static const struct {
        const char *pattern;
        enum construct construct;
    } known[] = {
        {"GOMP_loop_*dynamic_next", CONSTRUCT_DYNAMIC_LOOP},
        {"GOMP_loop_*guided_next", CONSTRUCT_DYNAMIC_LOOP},
        {"GOMP_loop_*runtime_next", CONSTRUCT_DYNAMIC_LOOP},
        {"__kmpc_dispatch_next_*", CONSTRUCT_DYNAMIC_LOOP},
        {"GOMP_task", CONSTRUCT_TASKS},
        {"GOMP_taskloop*", CONSTRUCT_TASKS},
        {"__kmpc_omp_task_alloc", CONSTRUCT_TASKS},
        {"GOMP_critical_*", CONSTRUCT_LOCKS},
        {"__kmpc_critical*", CONSTRUCT_LOCKS},
        {"omp_set_*lock*", CONSTRUCT_LOCKS},
    };
    for (size_t i = 0; i < BASE_COUNT(known); i++) {
        if (fnmatch(known[i].pattern, entry_point, 0) == 0)
            return known[i].construct;
    }
    return 0;
}

unsigned report_constructs_of_region(uint64_t function)
{
    struct module *module = report_modules_find(function);
    if (!module || module->is_runtime)
        return 0;
    return report_binary_classify_calls(report_modules_binary(module), function - module->bias, construct_of);
}

static bool matches(const char *pattern, const char *line)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&compiled, line, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

struct directive {
    const char *text; /* with its continuation lines; "" if there is none, or no source */
    unsigned last_line;
};

/* The last one that begins on the place's line or above it. */
static struct directive directive_above(const struct place *place)
{
    struct directive directive = {.text = ""};
    struct stat status;
    FILE *file = place->file && stat(place->file, &status) == 0 && S_ISREG(status.st_mode)
                     ? fopen(place->file, "re")
                     : NULL;
    if (!file)
        return directive;
    char *line = NULL;
    size_t size = 0;
    bool continued = false;
    for (unsigned number = 1; (number <= place->line || continued) && getline(&line, &size, file) > 0;
         number++) {
        if (!continued &&
            !(strcasestr(line, "omp") && matches("^[ \t]*(#[ \t]*pragma[ \t]+|[!c*][$])omp", line)))
            continue;
        directive =
            (struct directive){report_words_keep("%s%s", continued ? directive.text : "", line), number};
        continued = matches("[\\&][[:space:]]*$", line);
    }
    free(line);
    (void)fclose(file);
    return directive;
}

/* One region may have loops of both kinds. */
unsigned report_constructs_around(const struct place *place)
{
    unsigned constructs = report_constructs_of_region(place->region);
    if (!(constructs & CONSTRUCT_DYNAMIC_LOOP) || place->is_region)
        return constructs;
    const char *text = directive_above(place).text;
    bool is_static = matches("omp[ \t]+(parallel[ \t]+)?(for|do)", text) &&
                     (!matches("schedule", text) || matches("schedule[ \t]*[(][^)]*static", text));
    return is_static ? constructs & ~CONSTRUCT_DYNAMIC_LOOP : constructs;
}

/* GCC emits the same instructions for a reduction of one variable as for `atomic`, so only the source can
 * tell. */
bool report_constructs_is_reduction(const struct place *place)
{
    struct directive directive = directive_above(place);
    return !place->is_region && place->line <= directive.last_line &&
           matches("reduction[ \t]*[(]", directive.text);
}
