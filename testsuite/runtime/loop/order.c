/* Ordered regions and doacross loops, under every schedule. */
#include <omp.h>
#include <string.h>

#include "support/check.h"

enum {
    COUNT = 97,
    ROWS = 23,
    COLUMNS = 11,
    PRIME = 1000003
};

#define PRAGMA(text) _Pragma(#text)

/* Some iterations skip the region, and two loops run with no barrier between them. That is more than libgomp
 * gives: with static chunks, it lets the first loop's last ordered regions run out of order. */
#define CHECK_ORDERED(type, ...)                                                                             \
    do {                                                                                                     \
        type next[2] = {0, 0};                                                                               \
        PRAGMA(omp parallel)                                                                                 \
        for (int loop = 0; loop < 2; loop++) {                                                               \
            PRAGMA(omp for ordered schedule(__VA_ARGS__) nowait)                                             \
            for (type i = 0; i < (type)count; i++) {                                                         \
                if (i % 5 == 3)                                                                              \
                    continue;                                                                                \
                PRAGMA(omp ordered)                                                                          \
                {                                                                                            \
                    CHECK_EQUAL(i, next[loop]);                                                              \
                    next[loop] = i + 1 + (i % 5 == 2);                                                       \
                }                                                                                            \
            }                                                                                                \
        }                                                                                                    \
        CHECK(next[0] == COUNT && next[1] == COUNT);                                                         \
    } while (0)

static int grid[ROWS][COLUMNS];

static void fill(int row, int column)
{
    int above = row > 0 ? grid[row - 1][column] : 1;
    int left = column > 0 ? grid[row][column - 1] : 1;
    int far = row > 1 && column + 1 < COLUMNS ? grid[row - 2][column + 1] : 1;
    CHECK(above != 0 && left != 0 && far != 0);
    grid[row][column] = 1 + (above + 2 * left + 3 * far) % PRIME;
}

#define CHECK_DOACROSS(type, ...)                                                                            \
    do {                                                                                                     \
        memset(grid, 0, sizeof grid);                                                                        \
        PRAGMA(omp parallel for ordered(2) schedule(__VA_ARGS__))                                            \
        for (type i = 2; i < (type)rows + 2; i++)                                                            \
            for (type j = 1; j < COLUMNS + 1; j++) {                                                         \
                PRAGMA(omp ordered depend(sink : i - 1, j) depend(sink : i - 2, j + 1))                      \
                fill((int)i - 2, (int)j - 1);                                                                \
                PRAGMA(omp ordered depend(source))                                                           \
            }                                                                                                \
        CHECK_EQUAL(grid[ROWS - 1][COLUMNS - 1], corner);                                                    \
    } while (0)

#define CHECK_BOTH(...)                                                                                      \
    CHECK_ORDERED(long, __VA_ARGS__);                                                                        \
    CHECK_ORDERED(unsigned long long, __VA_ARGS__);                                                          \
    CHECK_DOACROSS(long, __VA_ARGS__);                                                                       \
    CHECK_DOACROSS(unsigned long long, __VA_ARGS__)

/* Not constants, or the compiler would use the signed entry points throughout. */
static volatile unsigned long long count = COUNT;
static volatile unsigned long long rows = ROWS;
static int corner;

static void check_static(int chunk)
{
    CHECK_BOTH(static, chunk);
}

static void check_dynamic(int chunk)
{
    CHECK_BOTH(dynamic, chunk);
}

static void check_guided(int chunk)
{
    CHECK_BOTH(guided, chunk);
}

static void check_runtime(void)
{
    CHECK_BOTH(runtime);
}

int main(void)
{
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            fill(row, column);
    corner = grid[ROWS - 1][COLUMNS - 1];

    for (int chunk = 1; chunk < 20; chunk *= 4) {
        check_static(chunk);
        check_dynamic(chunk);
        check_guided(chunk);
    }
    check_runtime();
    omp_set_schedule(omp_sched_static, 0);
    check_runtime();
    return 0;
}
