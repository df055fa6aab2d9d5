#include "tools/launch/launchers/ranges.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/command/command.h"

#define MOST_DIGITS 9

struct expansion {
    char name[COMMAND_HOST_SIZE + MOST_DIGITS];
    void (*take)(const char *name, void *context);
    void *context;
};

/* Returns how many digits the number has, or 0. */
static int scan_number(const char **at, unsigned long *number)
{
    *at += strspn(*at, " ");
    size_t digits = strspn(*at, "0123456789");
    *number = strtoul(*at, NULL, 10);
    *at += digits;
    *at += strspn(*at, " ");
    return digits <= MOST_DIGITS ? (int)digits : 0;
}

/* The name has `length` letters so far. */
// NOLINTNEXTLINE(misc-no-recursion): each level makes the name longer, and its length is limited
static bool expand(struct expansion *expansion, size_t length, const char *pattern)
{
    size_t plain = strcspn(pattern, "[");
    if (length + plain >= COMMAND_HOST_SIZE)
        return false;
    *(char *)mempcpy(expansion->name + length, pattern, plain) = '\0';
    length += plain;
    const char *at = pattern + plain, *end = strchr(at, ']');
    if (!*at) {
        expansion->take(expansion->name, expansion->context);
        return true;
    }
    while (end && at != end) {
        unsigned long first, last;
        at++;
        int width = scan_number(&at, &first);
        last = first;
        bool is_range = *at == '-';
        at += is_range;
        if (!width || (is_range && !scan_number(&at, &last)) || last < first || (*at != ',' && at != end))
            return false;
        for (; first <= last; first++) {
            int digits = snprintf(expansion->name + length, MOST_DIGITS + 1, "%0*lu", width, first);
            if (!expand(expansion, length + (size_t)digits, end + 1))
                return false;
        }
    }
    return end;
}

bool launcher_ranges_expand(const char *pattern, void (*take)(const char *name, void *context), void *context)
{
    return expand(&(struct expansion){.take = take, .context = context}, 0, pattern);
}

char *launcher_ranges_end(char *list)
{
    while (*(list += strcspn(list, " \t,[")) == '[')
        list += strcspn(list, "]");
    return list;
}
