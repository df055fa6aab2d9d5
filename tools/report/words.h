/* Text and numbers as the report writes them. Names from the program may hold any bytes; they are
 * printed only by words_write and as JSON. */
#ifndef OPENPOP_TOOLS_REPORT_WORDS_H
#define OPENPOP_TOOLS_REPORT_WORDS_H

#include <stdint.h>
#include <stdio.h>

enum words_syntax {
    WORDS_TERMINAL,
    WORDS_HTML
};

/* Writes valid UTF-8 that means nothing in the syntax. A control character, or a byte that is not UTF-8,
 * becomes the text \xNN. */
void words_write(FILE *out, enum words_syntax syntax, const char *text);

/* The text lasts as long as the process. */
const char *words_keep(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* As words_write gives it for a terminal. Release with free(). */
char *words_printable(const char *text);

/* The characters in valid UTF-8, and the bytes of its first `count` characters. */
size_t words_width(const char *text);
size_t words_prefix(const char *text, size_t count);

/* Lasts until the end of the expression that made it. */
struct words {
    char text[32];
};

struct words words_count(uint64_t count); /* 12,345 */
struct words words_time(double ns);       /* 12.3 ms */
struct words words_share(double share);   /* 12% */
struct words words_bytes(double bytes);   /* 12 MiB */

/* "s", or "" for one. */
const char *words_plural(uint64_t count);

#endif
