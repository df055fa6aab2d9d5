/* Assertions for the OpenMP test programs. Any thread. */
#ifndef OPENPOP_SUPPORT_CHECK_H
#define OPENPOP_SUPPORT_CHECK_H

#include <stdio.h>
#include <stdlib.h>

static inline void check_equal(long long found, long long wanted, const char *what, const char *file,
                               int line)
{
    if (found == wanted)
        return;
    (void)fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, what, found, wanted);
    _Exit(1);
}

#define CHECK_EQUAL(found, wanted)                                                                           \
    check_equal((long long)(found), (long long)(wanted), #found, __FILE__, __LINE__)
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)

#endif
