/* Cancellation, and the state in which it leaves a team. Needs OMP_CANCELLATION=true. */
#include <omp.h>
#include <sched.h>

#include "support/check.h"

enum {
    ROUNDS = 6,
    COUNT = 5000
};

static void team_still_works(void)
{
    int sum = 0;
    int singles = 0;
#pragma omp parallel
    for (int round = 0; round < 3; round++) {
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (int i = 0; i < COUNT; i++) {
#pragma omp cancel for if (i < 0)
            sum++;
        }
#pragma omp single
        singles++;
#pragma omp cancellation point parallel
    }
    CHECK_EQUAL(sum, 3 * COUNT);
    CHECK_EQUAL(singles, 3);
}

/* The others get through different numbers of constructs before they notice. */
static void cancel_region(int round)
{
    int passed = 0;
#pragma omp parallel
    {
        int me = omp_get_thread_num();
        if (me == round % omp_get_num_threads()) {
#pragma omp cancel parallel
        }
        for (int i = 0; i < 20 * me; i++) {
#pragma omp single nowait
            sched_yield();
#pragma omp for schedule(dynamic) nowait
            for (int j = 0; j < 10; j++)
                continue;
        }
        while (me % 3 == 1) { /* NOLINT(bugprone-infinite-loop): cancellation ends it */
            sched_yield();
#pragma omp cancellation point parallel
        }
        if (me % 3 == 0) {
#pragma omp barrier
#pragma omp atomic
            passed++;
        }
    }
    CHECK_EQUAL(passed, 0);
}

/* No iteration but the one that cancels ends by itself. The next loop must be whole. */
static void cancel_loop(void)
{
    int sum = 0;
#pragma omp parallel
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < COUNT; i++) {
#pragma omp cancel for if (i == 0)
            for (;;) {
                sched_yield();
#pragma omp cancellation point for
            }
        }
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (int i = 0; i < COUNT; i++) {
#pragma omp cancel for if (i < 0)
            sum++;
        }
    }
    CHECK_EQUAL(sum, COUNT);
}

static void cancel_sections(void)
{
    int after = 0;
#pragma omp parallel
    {
#pragma omp sections
        {
            {
#pragma omp cancel sections
                CHECK(0);
            }
#pragma omp section
            for (;;) {
                sched_yield();
#pragma omp cancellation point sections
            }
        }
#pragma omp atomic
        after++;
    }
    CHECK_EQUAL(after, omp_get_max_threads());
}

int main(void)
{
    CHECK(omp_get_cancellation());
    for (int round = 0; round < ROUNDS; round++) {
        cancel_region(round);
        team_still_works();
        cancel_loop();
        cancel_sections();
    }
    return 0;
}
