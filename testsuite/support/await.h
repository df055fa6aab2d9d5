/* Waiting in the program's own code, where the runtime cannot help. */
#ifndef OPENPOP_TESTSUITE_AWAIT_H
#define OPENPOP_TESTSUITE_AWAIT_H

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "support/check.h"

#define AWAIT_SECONDS 60

/* Sleeps between looks, since tests have more threads than CPUs. */
static inline void await_count(atomic_int *counter, int least)
{
    for (time_t deadline = time(NULL) + AWAIT_SECONDS; *counter < least; usleep(20))
        CHECK(time(NULL) < deadline);
}

/* For a wait that should be as short as the machine allows. */
static inline void await_count_eagerly(atomic_int *counter, int least)
{
    for (int look = 0; look < 10000 && *counter < least; look++)
        continue;
    await_count(counter, least);
}

#endif
