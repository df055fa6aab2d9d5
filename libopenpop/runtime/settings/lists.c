/* The settings that hold several values: team sizes, bindings, a schedule, speeds. */
#include "common/base/alloc.h"
#include "runtime/settings/table.h"

#include <stdlib.h>

static bool parse_team_sizes(SETTINGS_ENTRY, const char **at, void *field)
{
    struct settings_levels *levels = field;
    do {
        int64_t size;
        if (levels->count == SETTINGS_MAX_ACTIVE_LEVELS || !settings_scan_integer(at, 1, INT32_MAX, &size))
            return false;
        levels->values[levels->count++] = (uint32_t)size;
    } while (settings_scan_mark(at, ','));
    return true;
}

static void print_team_sizes(SETTINGS_ENTRY, FILE *out, const void *field)
{
    const struct settings_levels *levels = field;
    for (unsigned i = 0; i < levels->count; i++)
        (void)fprintf(out, i ? ",%u" : "%u", levels->values[i]);
}

const struct settings_type settings_type_team_sizes = {sizeof(struct settings_levels), parse_team_sizes,
                                                       print_team_sizes, NULL};

static const struct settings_word bindings[] = {
    {"false", SETTINGS_BIND_FALSE},    {"true", SETTINGS_BIND_TRUE},
    {"master", SETTINGS_BIND_PRIMARY}, {"primary", SETTINGS_BIND_PRIMARY},
    {"close", SETTINGS_BIND_CLOSE},    {"spread", SETTINGS_BIND_SPREAD},
    {"intel", SETTINGS_BIND_IN_TURN},  {NULL, 0}};

static bool parse_bindings(SETTINGS_ENTRY, const char **at, void *field)
{
    struct settings_levels *levels = field;
    bool bound;
    if (settings_scan_boolean(at, &bound)) {
        levels->values[levels->count++] = bound ? SETTINGS_BIND_TRUE : SETTINGS_BIND_FALSE;
        return true;
    }
    do {
        int policy;
        if (levels->count == SETTINGS_MAX_ACTIVE_LEVELS || !settings_scan_choice(at, bindings, &policy) ||
            policy < SETTINGS_BIND_PRIMARY || policy > SETTINGS_BIND_SPREAD)
            return false;
        levels->values[levels->count++] = policy;
    } while (settings_scan_mark(at, ','));
    return true;
}

static void print_bindings(SETTINGS_ENTRY, FILE *out, const void *field)
{
    const struct settings_levels *levels = field;
    settings_print_word(out, bindings, (int)levels->values[0]);
    for (unsigned i = 1; i < levels->count; i++) {
        (void)fputc(',', out);
        settings_print_word(out, bindings, (int)levels->values[i]);
    }
}

const struct settings_type settings_type_bindings = {sizeof(struct settings_levels), parse_bindings,
                                                     print_bindings, NULL};

static const struct settings_word modifiers[] = {{"monotonic", true}, {"nonmonotonic", false}, {NULL, 0}};
static const struct settings_word kinds[] = {{"static", SETTINGS_STATIC},
                                             {"dynamic", SETTINGS_DYNAMIC},
                                             {"guided", SETTINGS_GUIDED},
                                             {"auto", SETTINGS_AUTO},
                                             {"hetprobe", SETTINGS_HETPROBE},
                                             /* libomp's own, as the nearest of ours. */
                                             {"static_steal", SETTINGS_DYNAMIC},
                                             {"trapezoidal", SETTINGS_GUIDED},
                                             {NULL, 0}};

static int default_chunk(int kind)
{
    return kind == SETTINGS_STATIC || kind == SETTINGS_HETPROBE ? 0 : 1;
}

static bool parse_schedule(SETTINGS_ENTRY, const char **at, void *field)
{
    int monotonic;
    int kind;
    int64_t chunk = 0;
    bool modified = settings_scan_choice(at, modifiers, &monotonic);
    if (modified && !settings_scan_mark(at, ':'))
        return false;
    if (!settings_scan_choice(at, kinds, &kind) || kind > entry->max)
        return false;
    if (settings_scan_mark(at, ',') && !settings_scan_integer(at, 0, INT32_MAX, &chunk))
        return false;
    *(struct settings_schedule *)field = (struct settings_schedule){
        .chunk = chunk ? (int32_t)chunk : default_chunk(kind),
        .kind = kind,
        .monotonic = modified                  ? monotonic
                     : kind == SETTINGS_STATIC ? SETTINGS_MONOTONIC_BY_KIND
                                               : false,
    };
    return true;
}

static void print_schedule(SETTINGS_ENTRY, FILE *out, const void *field)
{
    const struct settings_schedule *schedule = field;
    if ((schedule->monotonic != 0) != (schedule->kind == SETTINGS_STATIC)) {
        settings_print_word(out, modifiers, schedule->monotonic != 0);
        (void)fputc(':', out);
    }
    settings_print_word(out, kinds, schedule->kind);
    if (schedule->kind != SETTINGS_AUTO && schedule->chunk != default_chunk(schedule->kind))
        (void)fprintf(out, ",%d", schedule->chunk);
}

const struct settings_type settings_type_schedule = {sizeof(struct settings_schedule), parse_schedule,
                                                     print_schedule, NULL};

static bool parse_speeds(SETTINGS_ENTRY, const char **at, void *field)
{
    struct settings_speeds *speeds = field;
    speeds->values = base_alloc(SETTINGS_MAX_SPEEDS, sizeof(double));
    do {
        double speed;
        if (speeds->count == SETTINGS_MAX_SPEEDS || !settings_scan_real(at, &speed) || speed < 1e-6 ||
            speed > 1e6)
            return false;
        speeds->values[speeds->count++] = speed;
    } while (settings_scan_mark(at, ',') || settings_scan_mark(at, ':'));
    return true;
}

static void print_speeds(SETTINGS_ENTRY, FILE *out, const void *field)
{
    const struct settings_speeds *speeds = field;
    for (unsigned i = 0; i < speeds->count; i++)
        (void)fprintf(out, i ? ",%g" : "%g", speeds->values[i]);
}

static void release_speeds(void *field)
{
    free(((struct settings_speeds *)field)->values);
}

const struct settings_type settings_type_speeds = {sizeof(struct settings_speeds), parse_speeds, print_speeds,
                                                   release_speeds};
