/* What a thread keeps when it changes nodes. */
#include "support/nodes.h"

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sys/time.h>
#include <time.h>

enum {
    ROUNDS = 12,
    LOCALS = 3000
};

static long private_data[LOCALS];
#pragma omp threadprivate(private_data)

/* Thread 0 stays at the origin. */
static int move_on(int round)
{
    int node = omp_get_thread_num() ? (omp_get_thread_num() + round) % openpop_get_num_nodes() : 0;
    CHECK_EQUAL(openpop_move_to_domain(nodes_first_domain(node)), 0);
    return node;
}

static void at_barriers(void)
{
    for (int i = 0; i < LOCALS; i++)
        private_data[i] = i;
#pragma omp parallel copyin(private_data)
    {
        long self = omp_get_thread_num(), locals[LOCALS];
        pthread_t identity = pthread_self();
        int rounding = self % 2 ? FE_UPWARD : FE_DOWNWARD;
        fesetround(rounding);
        for (int i = 0; i < LOCALS; i++)
            locals[i] = self * i;
        for (int round = 1; round <= ROUNDS; round++) {
            int node = move_on(round);
            errno = (int)self + round;
#pragma omp barrier
            CHECK_EQUAL(openpop_get_node_num(), node);
            CHECK_EQUAL(errno, self + round);
            CHECK_EQUAL(omp_get_thread_num(), self);
            CHECK_EQUAL(fegetround(), rounding);
            CHECK(pthread_equal(identity, pthread_self()));
            for (int i = 0; i < LOCALS; i++) {
                CHECK_EQUAL(locals[i]++, self * i + round - 1);
                private_data[i] += self;
            }
            if (self == 1)
                nodes_note();
        }
        fesetround(FE_TONEAREST);
    }
#pragma omp parallel
    for (int i = 0; i < LOCALS; i++)
        CHECK_EQUAL(private_data[i], i + ROUNDS * omp_get_thread_num());
}

/* Under shuffle.c: the sums stay in vector registers while their thread migrates. */
static void anywhere(void)
{
    enum {
        PAGES = 600,
        STRIDE = 3 * 512
    };
    typedef double vector __attribute__((vector_size(16)));
    static double numbers[PAGES * STRIDE];
    for (long i = 0; i < PAGES; i++)
        numbers[i * STRIDE] = (double)i;
#pragma omp parallel
    {
        uint64_t nodes = 0;
        int own = omp_get_thread_num() % openpop_get_num_nodes();
        /* Each thread goes on until it has been moved in the middle of a sum. */
        while (!nodes) {
            vector sums = {0};
            for (long i = 0; i < PAGES; i += 20) {
                /* Threads that had all reached the node of the data would fault no more. */
                openpop_move_to_domain(nodes_first_domain(own));
                int before = openpop_get_node_num();
                for (long j = i; j < i + 20; j++)
                    sums += (vector){1, 2} * numbers[j * STRIDE];
                int after = openpop_get_node_num();
                if (after != before)
                    nodes |= UINT64_C(1) << own | UINT64_C(1) << after;
                for (long j = i; j < i + 20; j++)
                    numbers[j * STRIDE + 1 + omp_get_thread_num()] = 1;
            }
            CHECK_EQUAL(sums[0], PAGES * (PAGES - 1) / 2);
            CHECK_EQUAL(sums[1], PAGES * (PAGES - 1));
        }
#pragma omp atomic
        nodes_seen |= nodes;
    }
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    CHECK_EQUAL(clock_gettime(clock, &now), 0);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The nodes' own clocks are hours apart, so a minute is no timing assertion. */
static void clocks(void)
{
    const int64_t minute = INT64_C(60000000000), began = read_clock(CLOCK_MONOTONIC),
                  day = read_clock(CLOCK_REALTIME);
    double began_wtime = omp_get_wtime();
#pragma omp parallel
    {
        int64_t last = began;
        for (int round = 1; round <= 2 * ROUNDS; round++) {
            move_on(round);
#pragma omp barrier
            int64_t now = read_clock(CLOCK_MONOTONIC);
            CHECK(now >= last && now - began < minute);
            CHECK(omp_get_wtime() >= began_wtime && omp_get_wtime() < began_wtime + 60);
            struct timeval time_of_day;
            CHECK_EQUAL(gettimeofday(&time_of_day, NULL), 0);
            CHECK(llabs(time_of_day.tv_sec - day / 1000000000) < 60 &&
                  llabs(time(NULL) - time_of_day.tv_sec) < 60);
            last = read_clock(CLOCK_MONOTONIC);
        }
        /* A deadline made here is met by the origin's kernel. */
        int64_t deadline = read_clock(CLOCK_MONOTONIC) + 2000000;
        struct timespec until = {deadline / 1000000000, deadline % 1000000000};
        CHECK_EQUAL(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL), 0);
        CHECK(read_clock(CLOCK_MONOTONIC) >= deadline);
        nodes_note();
    }
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct nodes_case cases[] = {
        {"at_barriers", at_barriers}, {"anywhere", anywhere}, {"clocks", clocks}, {0}};
    return nodes_main(arguments[1], cases);
}
