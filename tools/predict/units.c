#include "tools/predict/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/compiler.h"
#include "runtime/settings/scan.h"

/* Returns what follows the number and any blanks, or NULL. */
static const char *unit_after(const char *text, double *number)
{
    return settings_scan_real(&text, number) ? text + strspn(text, " ") : NULL;
}

bool predict_units_time(const char *text, double *ns)
{
    /* Keyboards have both the micro sign and the Greek letter. */
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1},        {"nsec", 1}, {"us", 1e3},   {"usec", 1e3}, {"\u00b5s", 1e3},
                 {"\u03bcs", 1e3}, {"ms", 1e6}, {"msec", 1e6}, {"s", 1e9},    {"sec", 1e9}};
    const char *unit = unit_after(text, ns);
    for (size_t i = 0; unit && i < BASE_COUNT(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0) {
            *ns *= units[i].ns;
            return true;
        }
    }
    return unit && !*unit && *ns == 0;
}

static bool take(const char **at, const char *word)
{
    bool found = strncasecmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

/* Returns what follows the size, or NULL. */
static const char *after_size(const char *text, double *bytes)
{
    static const char prefixes[] = "kmgt";
    const char *at = unit_after(text, bytes);
    if (!at || !*at)
        return NULL;
    const char *prefix = strchr(prefixes, tolower((unsigned char)*at));
    if (prefix) {
        at++;
        double step = take(&at, "i") ? 1024 : 1000;
        for (const char *each = prefixes; each <= prefix; each++)
            *bytes *= step;
    }
    if (take(&at, "bytes") || take(&at, "byte"))
        return at;
    bool is_small = *at == 'b', is_spelt = take(&at, "bits") || take(&at, "bit");
    if (is_small || is_spelt)
        *bytes /= 8;
    return is_spelt || take(&at, "b") ? at : NULL;
}

bool predict_units_size(const char *text, double *bytes)
{
    const char *rest = after_size(text, bytes);
    return rest && !*rest;
}

bool predict_units_bandwidth(const char *text, double *bytes_per_second)
{
    const char *rest = after_size(text, bytes_per_second);
    return rest && (!*rest || strcasecmp(rest, "/s") == 0 || strcasecmp(rest, "/sec") == 0 ||
                    strcasecmp(rest, "ps") == 0);
}
