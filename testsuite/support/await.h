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

#endif
