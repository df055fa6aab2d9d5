/* Every iteration runs exactly once: seeded sweeps of bounds, strides, chunks and schedules, through the
 * entry points themselves, so that loops too long to run are still checked chunk by chunk.
 * libgomp passes only the loops that keep well away from the ends of 64 bits: on the others it overflows. */
#include <limits.h>
#include <omp.h>
#include <stdbool.h>
#include <stdint.h>

#include "support/check.h"
#include "support/random.h"

typedef unsigned long long ull;

bool GOMP_loop_start(long, long, long, long, long, long *, long *, uintptr_t *, void **);
bool GOMP_loop_runtime_next(long *, long *);
bool GOMP_loop_static_next(long *, long *);
bool GOMP_loop_dynamic_next(long *, long *);
bool GOMP_loop_guided_next(long *, long *);
bool GOMP_loop_ull_start(bool, ull, ull, ull, long, ull, ull *, ull *, uintptr_t *, void **);
bool GOMP_loop_ull_runtime_next(ull *, ull *);
bool GOMP_loop_ull_static_next(ull *, ull *);
bool GOMP_loop_ull_dynamic_next(ull *, ull *);
bool GOMP_loop_ull_guided_next(ull *, ull *);
void GOMP_loop_end_nowait(void);

enum {
    LOOPS = 300,
    MAX_CHUNKS = 2000,
    MAX_THREADS = 16
};
enum kind {
    RUNTIME,
    STATIC,
    DYNAMIC,
    GUIDED
};

#define MONOTONIC (1L << 31)

struct loop {
    bool is_signed;
    bool up;
    long modifier;
    enum kind kind;
    uint64_t first;
    uint64_t limit;
    uint64_t step; /* the stride's magnitude */
    uint64_t count;
    uint64_t chunk;
};

struct piece {
    uint64_t begin;
    uint64_t end;
    int loop;
    int thread;
};

static struct loop loops[LOOPS];
static struct {
    _Alignas(4096) struct piece *pieces;
    size_t count;
} logs[MAX_THREADS];

/* Of any magnitude up to `most`. */
static uint64_t any_size(uint64_t *seed, uint64_t most)
{
    uint64_t value = unit_random(seed) >> unit_random(seed) % 64;
    return value < most ? value : most;
}

/* Lays the loop out from 0 upwards, often against an end of its type, then mirrors and shifts it. */
static struct loop make_loop(uint64_t *seed)
{
    struct loop loop = {.is_signed = unit_random(seed) % 2, .up = unit_random(seed) % 2};
    loop.modifier = unit_random(seed) % 2 ? MONOTONIC : 0;
    loop.kind = (enum kind)(unit_random(seed) % 4);
    loop.step = unit_random(seed) % 2 ? 1 + unit_random(seed) % 3 : 1 + any_size(seed, LONG_MAX - 1);
    uint64_t most = UINT64_MAX / loop.step;
    loop.count = loop.kind != RUNTIME && unit_random(seed) % 3 == 0 ? any_size(seed, most)
                                                                    : unit_random(seed) % MAX_CHUNKS % most;
    uint64_t reach = loop.count * loop.step;
    uint64_t gap = unit_random(seed) % 2 ? 0 : any_size(seed, UINT64_MAX - reach);
    loop.first = unit_random(seed) % 2 ? gap : UINT64_MAX - reach - gap;
    loop.limit = loop.first + reach - (loop.count ? unit_random(seed) % loop.step : 0);
    uint64_t mirror = (loop.up ? 0 : UINT64_MAX) ^ (loop.is_signed ? UINT64_C(1) << 63 : 0);
    loop.first ^= mirror;
    loop.limit ^= mirror;

    loop.chunk = loop.count / MAX_CHUNKS + 1 + any_size(seed, unit_random(seed) % 8 ? 3 : LONG_MAX / 2);
    if (loop.kind == STATIC && unit_random(seed) % 2)
        loop.chunk = 0;
    return loop;
}

static uint64_t iteration_of(const struct loop *loop, uint64_t value)
{
    uint64_t distance = loop->up ? value - loop->first : loop->first - value;
    if (value != loop->limit)
        CHECK_EQUAL(distance % loop->step, 0);
    return distance / loop->step + (distance % loop->step != 0);
}

static void record(int index, uint64_t begin, uint64_t end)
{
    int me = omp_get_thread_num();
    struct piece piece = {iteration_of(&loops[index], begin), iteration_of(&loops[index], end), index, me};
    CHECK(piece.begin < piece.end);
    CHECK(logs[me].pieces);
    const struct piece *last = logs[me].count ? &logs[me].pieces[logs[me].count - 1] : NULL;
    if (last && last->loop == index) {
        CHECK(last->end <= piece.begin || !loops[index].modifier);
        CHECK(last->end != loops[index].count); /* lastprivate looks at a thread's last chunk */
    }
    CHECK(logs[me].count < (size_t)LOOPS * MAX_CHUNKS);
    logs[me].pieces[logs[me].count++] = piece;
}

static void run_signed(int index)
{
    static bool (*const next[])(long *, long *) = {GOMP_loop_runtime_next, GOMP_loop_static_next,
                                                   GOMP_loop_dynamic_next, GOMP_loop_guided_next};
    const struct loop *loop = &loops[index];
    long begin, end;
    for (bool more = GOMP_loop_start((long)loop->first, (long)loop->limit,
                                     (long)(loop->up ? loop->step : -loop->step), loop->kind | loop->modifier,
                                     (long)loop->chunk, &begin, &end, NULL, NULL);
         more; more = next[loop->kind](&begin, &end))
        record(index, (uint64_t)begin, (uint64_t)end);
}

static void run_unsigned(int index)
{
    static bool (*const next[])(ull *, ull *) = {GOMP_loop_ull_runtime_next, GOMP_loop_ull_static_next,
                                                 GOMP_loop_ull_dynamic_next, GOMP_loop_ull_guided_next};
    const struct loop *loop = &loops[index];
    ull begin, end;
    for (bool more =
             GOMP_loop_ull_start(loop->up, loop->first, loop->limit, loop->up ? loop->step : -loop->step,
                                 loop->kind | loop->modifier, loop->chunk, &begin, &end, NULL, NULL);
         more; more = next[loop->kind](&begin, &end))
        record(index, begin, end);
}

static void check_share(const struct loop *loop, const struct piece *piece, uint64_t threads)
{
    uint64_t size = piece->end - piece->begin;
    if (loop->kind == STATIC && loop->chunk == 0) {
        CHECK_EQUAL(size, loop->count / threads + ((uint64_t)piece->thread < loop->count % threads));
        return;
    }
    if (loop->kind == STATIC)
        CHECK_EQUAL(piece->begin / loop->chunk % threads, piece->thread);
    if (loop->kind != RUNTIME && piece->end != loop->count)
        CHECK(loop->kind == GUIDED ? size >= loop->chunk : size == loop->chunk);
}

static int by_beginning(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static void check_tiling(int threads)
{
    static struct piece pieces[MAX_CHUNKS];
    size_t read[MAX_THREADS] = {0};
    for (int index = 0; index < LOOPS; index++) {
        size_t count = 0;
        for (int thread = 0; thread < threads; thread++)
            while (read[thread] < logs[thread].count && logs[thread].pieces[read[thread]].loop == index) {
                CHECK(count < MAX_CHUNKS);
                pieces[count++] = logs[thread].pieces[read[thread]++];
            }
        qsort(pieces, count, sizeof *pieces, by_beginning);
        uint64_t done = 0;
        for (size_t i = 0; i < count; done = pieces[i++].end) {
            CHECK_EQUAL(pieces[i].begin, done);
            check_share(&loops[index], &pieces[i], (uint64_t)threads);
        }
        CHECK_EQUAL(done, loops[index].count);
    }
}

/* With `late`, thread 0 starts only when the others have run ahead through every loop. */
static void sweep(uint64_t seed, int barrier_every, bool late)
{
    for (int index = 0; index < LOOPS; index++)
        loops[index] = make_loop(&seed);
    int threads = omp_get_max_threads();
    CHECK(threads <= MAX_THREADS);
#pragma omp parallel
    {
        int me = omp_get_thread_num();
        logs[me].pieces = malloc(sizeof(struct piece) * LOOPS * MAX_CHUNKS);
        logs[me].count = 0;
        if (late && me == 0) {
#pragma omp barrier
        }
        for (int index = 0; index < LOOPS; index++) {
            (loops[index].is_signed ? run_signed : run_unsigned)(index);
            GOMP_loop_end_nowait();
            if (index % barrier_every == barrier_every - 1) {
#pragma omp barrier
            }
        }
        if (late && me != 0) {
#pragma omp barrier
        }
    }
    check_tiling(threads);
    for (int thread = 0; thread < threads; thread++)
        free(logs[thread].pieces);
}

int main(void)
{
    sweep(1, 3, false);
    sweep(2, INT_MAX, false);
    omp_set_schedule(omp_sched_dynamic, 2);
    sweep(3, INT_MAX, true);
    return 0;
}
