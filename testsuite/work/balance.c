/* In a team of one group, no chunk of a dynamic loop waits behind a slow one while a thread is free, however
 * quick the chunks before it were. The slow iteration here ends only when its neighbour has run. */
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

#include "support/check.h"

enum {
    COUNT = 20000
};

int main(void)
{
    CHECK(omp_get_max_threads() > 1);
    for (int slow = 500; slow < COUNT; slow += 1499) {
        atomic_int neighbour_ran = 0;
        int last = -1;
#pragma omp parallel for schedule(dynamic) lastprivate(last)
        for (int i = 0; i < COUNT; i++) {
            if (i == slow + 1)
                neighbour_ran = 1;
            while (i == slow && !neighbour_ran)
                sched_yield();
            last = i;
        }
        CHECK_EQUAL(last, COUNT - 1);
    }
    return 0;
}
