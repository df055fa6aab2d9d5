/* Text and numbers as the report writes them. Names from the program may hold any bytes, so they are printed
 * only through report_words_html, report_words_printable or the JSON writer. */
#ifndef OPENPOP_TOOLS_REPORT_WORDS_H
#define OPENPOP_TOOLS_REPORT_WORDS_H

#include <stdint.h>
#include <stdio.h>

/* A text that lasts as long as the process. */
const char *report_words_keep(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* A copy for a terminal, which lasts as long too. A control character, or a byte that is not UTF-8, becomes
 * \xNN. */
char *report_words_printable(const char *text);

/* Writes `text` likewise, and escaped for HTML. `before` and `after` are markup. */
void report_words_html(FILE *out, const char *before, const char *text, const char *after);

/* The characters in valid UTF-8, and the bytes of its first `count` characters. */
size_t report_words_width(const char *text);
size_t report_words_prefix(const char *text, size_t count);

/* Lasts until the end of the expression that made it. */
struct words {
    char text[32];
};

struct words report_words_count(uint64_t count); /* 12,345 */
struct words report_words_time(double ns);       /* 12.3 ms */
struct words report_words_share(double share);   /* 12% */
struct words report_words_bytes(double bytes);   /* 12 MiB */

/* "s", or "" for one. */
const char *report_words_plural(uint64_t count);

#endif
