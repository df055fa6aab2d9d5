#include "runtime/heap/temporaries.h"

#include "common/job/job.h"
#include "runtime/heap/huge.h"

#include <string.h>

enum {
    MIB = (1 << 20) / HEAP_PAGE, /* in pages */
    ALWAYS_KEPT = 64 * MIB,
    KEPT_ON_TRUST = 192 * MIB,
    /* Beyond those two, kept runs may add this part to the peak of the live ones. */
    EXCESS_DIVISOR = 4,
    /* From here on it is cheaper to have the nodes drop a run's pages than to fetch them. */
    LEAST_DISCARD = MIB / 4,
};

static uint32_t phase_now(void)
{
    return atomic_load_explicit(job_current->memory.phases, memory_order_relaxed);
}

static bool is_huge(const struct heap_run *run)
{
    return !run->arena;
}

static size_t allowance(const struct heap_temporaries *temporaries)
{
    return ALWAYS_KEPT + BASE_MIN(temporaries->peak, KEPT_ON_TRUST + temporaries->learned);
}

static bool was_dropped(const struct heap_temporaries *temporaries, size_t length)
{
    for (size_t i = 0; i < HEAP_DROPPED_LENGTHS; i++)
        if (temporaries->dropped[i] == length)
            return true;
    return false;
}

static void note_drop(struct heap_temporaries *temporaries, size_t length)
{
    if (!was_dropped(temporaries, length))
        temporaries->dropped[temporaries->drops++ % HEAP_DROPPED_LENGTHS] = length;
}

static struct heap_run *remove_at(struct heap_temporaries *temporaries, size_t index)
{
    struct heap_kept *kept = &temporaries->runs[index];
    struct heap_run *run = kept->run;
    temporaries->kept -= kept->length;
    memmove(kept, kept + 1, (--temporaries->count - index) * sizeof *kept);
    return run;
}

static bool discard_if_spread(const struct heap_run *run)
{
    return run->spread && run->pages >= LEAST_DISCARD && heap_region_discard(run);
}

static void drop_oldest(struct heap_temporaries *temporaries)
{
    struct heap_run *run = remove_at(temporaries, 0);
    note_drop(temporaries, run->pages);
    if (is_huge(run)) {
        heap_huge_free(run);
    } else {
        run->discarded = discard_if_spread(run);
        heap_pages_give(temporaries->pages, run);
    }
}

static void begin_life(struct heap_temporaries *temporaries, struct heap_run *run)
{
    run->phase = phase_now();
    run->counted = run->pages;
    temporaries->used += run->pages;
    temporaries->peak = BASE_MAX(temporaries->peak, temporaries->used);
    if (run->pages < HEAP_LONGEST_ROW && temporaries->live[run->pages] < UINT8_MAX)
        temporaries->live[run->pages]++;
}

/* A huge run may have been counted by another arena. */
static void end_life(struct heap_temporaries *temporaries, struct heap_run *run)
{
    run->spread = run->phase != phase_now();
    temporaries->used -= BASE_MIN(run->counted, temporaries->used);
    if (run->counted < HEAP_LONGEST_ROW && temporaries->live[run->counted] > 0)
        temporaries->live[run->counted]--;
}

/* The first-born is taken, so the choice does not depend on the order in which they were freed. */
struct heap_run *heap_temporaries_take(struct heap_temporaries *temporaries, size_t length, size_t alignment)
{
    const struct heap_kept *best = NULL, *first = temporaries->runs;
    for (const struct heap_kept *each = first; each < first + temporaries->count; each++)
        if (each->length == length && (uintptr_t)each->run->start % alignment == 0 &&
            (!best || each->run->birth < best->run->birth))
            best = each;
    if (!best)
        return NULL;
    struct heap_run *run = remove_at(temporaries, (size_t)(best - first));
    heap_run_set_kind(run, is_huge(run) ? HEAP_RUN_HUGE : HEAP_RUN_LARGE);
    run->reused = true;
    begin_life(temporaries, run);
    return run;
}

void heap_temporaries_make_way(struct heap_temporaries *temporaries, size_t length)
{
    size_t used = temporaries->used + length, peak = BASE_MAX(temporaries->peak, used);
    size_t most = peak + BASE_MAX(ALWAYS_KEPT + KEPT_ON_TRUST, peak / EXCESS_DIVISOR);
    while (used + temporaries->kept > most)
        drop_oldest(temporaries);
}

void heap_temporaries_add(struct heap_temporaries *temporaries, struct heap_run *run)
{
    if (temporaries->drops && was_dropped(temporaries, run->pages))
        temporaries->learned = BASE_MIN(temporaries->learned + run->pages, temporaries->peak);
    run->birth = temporaries->births++;
    run->reused = false;
    begin_life(temporaries, run);
}

bool heap_temporaries_keep(struct heap_temporaries *temporaries, struct heap_run *run)
{
    if (!run->counted)
        return false;
    end_life(temporaries, run);
    /* A huge block that comes back is kept even in serial code, since each mapping is slow in a job. */
    bool wanted = run->spread || run->reused || (is_huge(run) && was_dropped(temporaries, run->pages));
    if (!wanted || run->pages > allowance(temporaries)) {
        if (wanted || is_huge(run))
            note_drop(temporaries, run->pages);
        return false;
    }
    while (temporaries->count == HEAP_KEPT_RUNS || temporaries->kept + run->pages > allowance(temporaries))
        drop_oldest(temporaries);
    heap_run_set_kind(run, HEAP_RUN_RETURNING);
    temporaries->runs[temporaries->count++] = (struct heap_kept){run, run->pages};
    temporaries->kept += run->pages;
    return true;
}

void heap_temporaries_zero(const struct heap_run *run)
{
    /* A huge block may be used sparsely. */
    if (is_huge(run) ? !heap_region_discard(run) : !discard_if_spread(run))
        memset(run->start, 0, heap_run_size(run));
}

void heap_temporaries_drop(struct heap_temporaries *temporaries)
{
    while (temporaries->count)
        drop_oldest(temporaries);
}
