/* The settings that hold one word, number or text. */
#include "common/base/alloc.h"
#include "common/base/compiler.h"
#include "runtime/settings/format.h"
#include "runtime/settings/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void settings_print_word(FILE *out, const struct settings_word *words, int value)
{
    while (words->text && words->value != value)
        words++;
    for (const char *c = words->text; c && *c; c++)
        (void)fputc(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c, out);
}

static bool parse_boolean(SETTINGS_ENTRY, const char **at, void *field)
{
    return settings_scan_boolean(at, field);
}

static void print_boolean(SETTINGS_ENTRY, FILE *out, const void *field)
{
    (void)fputs(*(const bool *)field ? "TRUE" : "FALSE", out);
}

const struct settings_type settings_type_boolean = {sizeof(bool), parse_boolean, print_boolean, NULL};

/* A choice that has the words true and false takes their other spellings too. */
static bool parse_choice(SETTINGS_ENTRY, const char **at, void *field)
{
    bool truth;
    if (!settings_scan_boolean(at, &truth))
        return settings_scan_choice(at, entry->words, field);
    const char *word = truth ? "true" : "false";
    return settings_scan_choice(&word, entry->words, field);
}

static void print_choice(SETTINGS_ENTRY, FILE *out, const void *field)
{
    settings_print_word(out, entry->words, *(const int *)field);
}

const struct settings_type settings_type_choice = {sizeof(int), parse_choice, print_choice, NULL};

static bool parse_integer(SETTINGS_ENTRY, const char **at, void *field)
{
    int64_t value;
    if (!settings_scan_integer(at, entry->min, entry->type == &settings_type_limit ? INT64_MAX : entry->max,
                               &value))
        return false;
    *(int *)field = (int)BASE_MIN(value, entry->max);
    return true;
}

static void print_integer(SETTINGS_ENTRY, FILE *out, const void *field)
{
    (void)fprintf(out, "%d", *(const int *)field);
}

const struct settings_type settings_type_integer = {sizeof(int), parse_integer, print_integer, NULL};
const struct settings_type settings_type_limit = {sizeof(int), parse_integer, print_integer, NULL};

static bool parse_real(SETTINGS_ENTRY, const char **at, void *field)
{
    return settings_scan_real(at, field) && *(double *)field <= (double)entry->max;
}

static bool parse_percent(SETTINGS_ENTRY, const char **at, void *field)
{
    if (!parse_real(entry, at, field))
        return false;
    (void)settings_scan_mark(at, '%');
    return *(double *)field > 0;
}

static void print_real(SETTINGS_ENTRY, FILE *out, const void *field)
{
    if (*(const double *)field >= 0)
        (void)fprintf(out, "%g", *(const double *)field);
}

const struct settings_type settings_type_real = {sizeof(double), parse_real, print_real, NULL};
const struct settings_type settings_type_percent = {sizeof(double), parse_percent, print_real, NULL};

static bool parse_text(SETTINGS_ENTRY, const char **at, void *field)
{
    *(char **)field = base_copy_string(*at);
    *at += strlen(*at);
    return true;
}

static void print_text(SETTINGS_ENTRY, FILE *out, const void *field)
{
    const char *text = *(char *const *)field;
    (void)fputs(text ? text : "", out);
}

static void release_text(void *field)
{
    free(*(char **)field);
}

const struct settings_type settings_type_text = {sizeof(char *), parse_text, print_text, release_text};

static bool parse_events(SETTINGS_ENTRY, const char **at, void *field)
{
    const char *comma = *at + strcspn(*at, ", \t");
    if (comma == *at || *comma != ',' || comma[1] == '\0' || strpbrk(comma + 1, ", \t"))
        return false;
    return parse_text(entry, at, field);
}

const struct settings_type settings_type_events = {sizeof(char *), parse_events, print_text, release_text};

static bool parse_format(SETTINGS_ENTRY, const char **at, void *field)
{
    struct settings_field ignored;
    for (const char *next = *at; *next;)
        if (*next++ == '%' && !settings_format_field(&next, &ignored, false))
            return false;
    return parse_text(entry, at, field);
}

const struct settings_type settings_type_format = {sizeof(char *), parse_format, print_text, release_text};

static bool parse_stack_size(SETTINGS_ENTRY, const char **at, void *field)
{
    static const struct settings_word shifts[] = {
        {"b", 0},  {"k", 10},  {"kb", 10},  {"kib", 10}, {"m", 20},  {"mb", 20}, {"mib", 20},
        {"g", 30}, {"gb", 30}, {"gib", 30}, {"t", 40},   {"tb", 40}, {NULL, 0}};
    double bytes;
    int shift = entry->type == &settings_type_bytes ? 0 : 10;
    if (!settings_scan_real(at, &bytes))
        return false;
    (void)settings_scan_choice(at, shifts, &shift);
    bytes *= (double)(INT64_C(1) << shift);
    if (bytes < (double)entry->min || bytes > (double)entry->max)
        return false;
    *(size_t *)field = (size_t)bytes;
    return true;
}

static void print_stack_size(SETTINGS_ENTRY, FILE *out, const void *field)
{
    (void)fprintf(out, "%zu", *(const size_t *)field);
}

const struct settings_type settings_type_stack_size = {sizeof(size_t), parse_stack_size, print_stack_size,
                                                       NULL};

const struct settings_type settings_type_bytes = {sizeof(size_t), parse_stack_size, print_stack_size, NULL};

static bool parse_spin_count(SETTINGS_ENTRY, const char **at, void *field)
{
    static const struct settings_word thousands[] = {{"k", 1}, {"m", 2}, {"g", 3}, {"t", 4}, {NULL, 0}};
    int64_t *count = field;
    if (settings_scan_word(at, "infinite") || settings_scan_word(at, "infinity")) {
        *count = SETTINGS_SPIN_FOREVER;
        return true;
    }
    if (!settings_scan_integer(at, 0, INT64_MAX, count))
        return false;
    int power = 0;
    (void)settings_scan_choice(at, thousands, &power);
    for (; power > 0; power--)
        if (__builtin_mul_overflow(*count, 1000, count))
            *count = SETTINGS_SPIN_FOREVER;
    return true;
}

static void print_spin_count(SETTINGS_ENTRY, FILE *out, const void *field)
{
    int64_t count = *(const int64_t *)field;
    if (count != SETTINGS_SPIN_DEFAULT)
        (void)fprintf(out, "%" PRIu64, count == SETTINGS_SPIN_FOREVER ? UINT64_MAX : (uint64_t)count);
}

const struct settings_type settings_type_spin_count = {sizeof(int64_t), parse_spin_count, print_spin_count,
                                                       NULL};
