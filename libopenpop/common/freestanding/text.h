/* Reading and writing the text of /proc without libc. Pure. */
#ifndef OPENPOP_FREESTANDING_TEXT_H
#define OPENPOP_FREESTANDING_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What follows `start` in `text`, or NULL if it does not begin so. */
static inline const char *freestanding_text_after(const char *text, const char *start)
{
    while (*start && *start == *text)
        start++, text++;
    return *start ? NULL : text;
}

static inline bool freestanding_text_equal(const char *text, const char *other)
{
    const char *rest = freestanding_text_after(text, other);
    return rest && !*rest;
}

static inline size_t freestanding_text_length(const char *text)
{
    size_t length = 0;
    /* The compiler would call libc's strlen. */
    while (((const volatile char *)text)[length])
        length++;
    return length;
}

/* Reads digits in a base of up to 16, and steps over them. */
static inline uint64_t freestanding_text_number(const char **text, unsigned base)
{
    for (uint64_t value = 0;; ++*text) {
        char letter = **text;
        unsigned digit = (unsigned)(letter >= 'a' ? letter - 'a' + 10 : letter <= '9' ? letter - '0' : -1);
        if (digit >= base)
            return value;
        value = value * base + digit;
    }
}

/* Steps over `count` fields, and the spaces after each. */
static inline const char *freestanding_text_skip(const char *text, unsigned count)
{
    while (count--) {
        while (*text && *text != ' ')
            text++;
        while (*text == ' ')
            text++;
    }
    return text;
}

/* These write a terminated string, and return its end. */

static inline char *freestanding_text_put(char *to, const char *text)
{
    while ((*to = *text++))
        to++;
    return to;
}

static inline char *freestanding_text_put_number(char *to, uint64_t value, unsigned base,
                                                 unsigned least_digits)
{
    unsigned count = 0;
    for (uint64_t rest = value; rest || count < least_digits; rest /= base)
        count++;
    for (unsigned i = count; i-- > 0; value /= base)
        to[i] = "0123456789abcdef"[value % base];
    to[count] = '\0';
    return to + count;
}

#endif
