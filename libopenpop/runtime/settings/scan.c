#include "runtime/settings/scan.h"

#include "common/base/alloc.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static const char *skip_blanks(const char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

char *settings_scan_trim(const char *text)
{
    const char *end = text + strlen(text);
    for (;; text++, end--) {
        while (text < end && is_blank(*text))
            text++;
        while (text < end && is_blank(end[-1]))
            end--;
        if (end - text < 2 || (*text != '"' && *text != '\'') || end[-1] != *text)
            break;
    }
    return memcpy(base_alloc(end - text + 1, 1), text, end - text);
}

bool settings_scan_end(const char **at)
{
    return *skip_blanks(*at) == '\0';
}

bool settings_scan_mark(const char **at, char mark)
{
    const char *next = skip_blanks(*at);
    if (*next != mark)
        return false;
    *at = next + 1;
    return true;
}

bool settings_scan_word(const char **at, const char *word)
{
    const char *next = skip_blanks(*at);
    for (; *word; word++, next++)
        if (lower(*next) != *word)
            return false;
    if (is_digit(*next) || *next == '_' || (lower(*next) >= 'a' && lower(*next) <= 'z'))
        return false;
    *at = next;
    return true;
}

bool settings_scan_choice(const char **at, const struct settings_word *words, int *value)
{
    for (; words->text; words++) {
        if (settings_scan_word(at, words->text)) {
            *value = words->value;
            return true;
        }
    }
    return false;
}

bool settings_scan_boolean(const char **at, bool *value)
{
    static const struct settings_word words[] = {{"true", 1},   {"1", 1},       {"yes", 1}, {"on", 1},
                                                 {".true.", 1}, {"false", 0},   {"0", 0},   {"no", 0},
                                                 {"off", 0},    {".false.", 0}, {NULL, 0}};
    int found;
    if (!settings_scan_choice(at, words, &found))
        return false;
    *value = found;
    return true;
}

bool settings_scan_integer(const char **at, int64_t min, int64_t max, int64_t *value)
{
    const char *next = skip_blanks(*at);
    bool negative = *next == '-';
    if (negative || *next == '+')
        next++;
    if (!is_digit(*next))
        return false;
    int64_t number = 0;
    for (; is_digit(*next); next++)
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *next - '0', &number))
            number = INT64_MAX;
    if (negative)
        number = -number;
    if (number < min || number > max)
        return false;
    *value = number;
    *at = next;
    return true;
}

bool settings_scan_real(const char **at, double *value)
{
    const char *start = skip_blanks(*at);
    if (!is_digit(*start) && *start != '.' && *start != '+')
        return false;
    /* The program's own locale may want a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end;
    double number = strtod_l(start, &end, plain);
    freelocale(plain);
    if (end == start || !isfinite(number))
        return false;
    *value = number;
    *at = end;
    return true;
}
