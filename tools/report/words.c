#include "tools/report/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "common/base/json.h"
#include "tools/command/command.h"
#include "tools/report/table.h"

/* Every text that has been made, so that a leak checker sees them. */
static char **kept;
static size_t kept_count;

static bool continues(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static void write_escaped(FILE *out, const char *text, bool as_html)
{
    while (*text) {
        uint32_t character;
        bool is_control;
        size_t length = base_json_decode(text, &character, &is_control);
        if (length == 0 || is_control) {
            length = 1;
            (void)fprintf(out, "\\x%02x", (unsigned char)*text);
        } else if (as_html && strchr("<>&\"'", *text)) {
            (void)fprintf(out, "&#%d;", *text);
        } else {
            (void)fwrite(text, 1, length, out);
        }
        text += length;
    }
}

void report_words_html(FILE *out, const char *before, const char *text, const char *after)
{
    (void)fputs(before, out);
    write_escaped(out, text, true);
    (void)fputs(after, out);
}

const char *report_words_keep(const char *format, ...)
{
    char **text = TABLE_APPEND(kept, kept_count);
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(text, format, arguments);
    va_end(arguments);
    if (length < 0)
        COMMAND_FAIL("out of memory");
    return *text;
}

char *report_words_printable(const char *text)
{
    char *printable = NULL;
    size_t size;
    FILE *out = open_memstream(&printable, &size);
    if (out)
        write_escaped(out, text, false);
    if (!out || fclose(out) != 0)
        COMMAND_FAIL("out of memory");
    return *TABLE_APPEND(kept, kept_count) = printable;
}

size_t report_words_width(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += !continues(*text);
    return width;
}

size_t report_words_prefix(const char *text, size_t count)
{
    size_t length = 0;
    while (text[length] && (continues(text[length]) || count-- > 0))
        length++;
    return length;
}

struct words report_words_count(uint64_t count)
{
    char digits[24];
    struct words words = {0};
    char *end = words.text;
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return words;
}

/* Three digits of the largest unit that leaves one before the point. */
static struct words scaled(double value, double step, const char *const units[4])
{
    struct words words;
    unsigned unit = 0;
    for (; unit < 3 && value >= 999.5; unit++)
        value /= step;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    (void)snprintf(words.text, sizeof words.text, "%.*f %s", decimals, value, units[unit]);
    return words;
}

struct words report_words_time(double ns)
{
    return ns == 0 ? (struct words){"0"} : scaled(ns, 1000, (const char *const[]){"ns", "us", "ms", "s"});
}

struct words report_words_bytes(double bytes)
{
    return scaled(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB"});
}

struct words report_words_share(double share)
{
    struct words words = {"<1%"};
    if (share == 0 || share >= 0.005)
        (void)snprintf(words.text, sizeof words.text, "%.0f%%", 100 * share);
    return words;
}

const char *report_words_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
