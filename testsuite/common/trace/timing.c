/* The recorder's totals, estimates and bounds, on a clock that the test drives. */
#include "common/trace/timing.h"

#include <stdlib.h>
#include <string.h>

#include "common/trace/collect.h"
#include "support/unit.h"

#define US UINT64_C(1000)
#define MS (1000 * US)
#define FUNCTION 0x1000

static uint64_t now = 1, readings;
static struct trace_log *the_log;
static struct trace_timing timing;
static uint32_t phase;

static struct sums {
    uint64_t calls, timed_calls, region_ns, share_ns[2], barriers, barrier_ns;
    uint64_t faults, regions, bytes;
    struct trace_dropped dropped;
} sums;

uint64_t trace_host_now(void)
{
    readings++;
    return now;
}

unsigned trace_host_domain(unsigned domain)
{
    return domain;
}

static void add_up(const union trace_record *record)
{
    sums.faults += record->head.kind == TRACE_FAULT;
    sums.regions += record->head.kind == TRACE_REGION;
    if (record->head.kind == TRACE_REGION_TOTAL) {
        sums.calls += record->region_total.calls;
        sums.timed_calls += record->region_total.timed_calls;
        sums.region_ns += record->region_total.ns;
    } else if (record->head.kind == TRACE_SHARE_TOTAL) {
        sums.share_ns[record->share_total.domain] += record->share_total.ns;
        sums.barriers += record->share_total.barriers;
        sums.barrier_ns += record->share_total.barrier_ns;
    } else if (record->head.kind == TRACE_DROPPED) {
        sums.dropped.faults += record->dropped.faults;
        sums.dropped.others += record->dropped.others;
        sums.dropped.thinned_calls += record->dropped.thinned_calls;
    }
}

static void collect(bool thorough)
{
    static struct trace_batch batch;
    for (bool whole = false; !whole;) {
        whole = trace_collect(&batch, thorough);
        sums.bytes += batch.block.size;
        for (uint32_t at = 0; at < batch.block.size;
             at += ((const struct trace_head *)(batch.records + at))->size)
            add_up((const union trace_record *)(batch.records + at));
    }
}

static void spend(uint64_t ns)
{
    for (now += ns; trace_tick() < now / TRACE_TICK_NS; trace_node.tick++)
        collect(false);
}

static void step_in(unsigned domain, enum trace_step step, uint64_t code)
{
    phase += step == TRACE_FORK || step == TRACE_PASS;
    trace_timing_steps[step](
        &timing, the_log,
        &(struct trace_event){.code = code, .phase = phase, .member = trace_member(0, (uint16_t)domain, 1)});
}

static void step(enum trace_step kind)
{
    step_in(0, kind, FUNCTION);
}

static void call(uint64_t share_ns, uint64_t join_ns)
{
    step(TRACE_FORK), spend(share_ns), step(TRACE_LEAVE), spend(join_ns), step(TRACE_JOIN);
}

static int begin(void **state)
{
    (void)state;
    collect(true);
    the_log = calloc(1, sizeof *the_log);
    trace_log_register(the_log);
    timing = (struct trace_timing){0};
    sums = (struct sums){0};
    readings = 0;
    return 0;
}

static void long_calls_are_exact(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 1000; i++)
        call(30 * US + i, 5 * US);
    collect(true);
    assert_int_equal(sums.timed_calls, 1000);
    assert_int_equal(sums.regions, 1000);
    assert_int_equal(sums.share_ns[0], 30 * MS + 999 * 500);
    assert_int_equal(sums.region_ns, sums.share_ns[0] + 5 * MS);
}

static void a_million_tiny_calls_are_sampled_and_take_little_room(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (unsigned i = 0; i < 1000000; i++)
        call(300 + unit_random(&seed) % 200, 100);
    collect(true);
    assert_int_equal(sums.calls, 1000000);
    assert_int_equal(sums.regions + sums.dropped.thinned_calls, 1000000);
    assert_in_range(readings, 1000, 150000);
    assert_in_range(sums.share_ns[0], 396 * MS, 404 * MS);
    assert_in_range(sums.region_ns, 495 * MS, 505 * MS);
    assert_in_range(sums.bytes, 1, 1 << 20);
}

static void a_long_call_among_tiny_ones_counts(void **state)
{
    (void)state;
    for (unsigned i = 1; i <= 10000; i++)
        call(i == 5000 ? 1000 * MS : 100, 0);
    collect(true);
    assert_in_range(sums.region_ns, 990 * MS, 1011 * MS);
}

static void a_call_that_never_ends_counts(void **state)
{
    (void)state;
    step(TRACE_FORK), spend(20 * MS), step(TRACE_ARRIVE), spend(30 * MS);
    collect(true);
    assert_int_equal(sums.region_ns, 50 * MS);
    assert_int_equal(sums.barrier_ns, 30 * MS);
    step(TRACE_PASS), step(TRACE_LEAVE), step(TRACE_JOIN);
}

static void tiny_barriers_are_sampled(void **state)
{
    (void)state;
    step(TRACE_FORK);
    for (unsigned i = 0; i < 100000; i++)
        spend(200), step(TRACE_ARRIVE), spend(300), step(TRACE_PASS);
    step(TRACE_LEAVE), step(TRACE_JOIN);
    collect(true);
    assert_int_equal(sums.barriers, 100000);
    assert_int_equal(sums.barrier_ns, 30 * MS);
    assert_in_range(readings, 100, 10000);
}

static void tasks_are_work(void **state)
{
    (void)state;
    step(TRACE_ENTER), step(TRACE_ARRIVE), spend(1 * MS);
    step(TRACE_TASKS_BEGIN), spend(10 * MS), step(TRACE_TASKS_END), spend(2 * MS), step(TRACE_PASS),
        step(TRACE_LEAVE);
    spend(4 * MS), step(TRACE_TASKS_BEGIN), spend(20 * MS), step(TRACE_TASKS_END), spend(8 * MS);
    collect(true);
    assert_int_equal(sums.barrier_ns, 3 * MS);
    assert_int_equal(sums.share_ns[0], 33 * MS);
    assert_int_equal(timing.depth, 0);
}

static void time_follows_the_thread(void **state)
{
    (void)state;
    step(TRACE_ENTER), spend(1 * MS), step(TRACE_ARRIVE), step_in(1, TRACE_PASS, 0), spend(2 * MS);
    trace_timing_suspend(&timing, the_log, true);
    the_log = calloc(1, sizeof *the_log);
    trace_log_register(the_log);
    spend(4 * MS);
    trace_timing_resume(&timing, the_log);
    spend(8 * MS), step(TRACE_LEAVE);
    collect(true);
    assert_int_equal(sums.share_ns[0], 1 * MS);
    assert_int_equal(sums.share_ns[1], 14 * MS);
}

static void deep_nesting_unwinds(void **state)
{
    (void)state;
    for (unsigned depth = 0; depth < 3 * TRACE_DEPTH; depth++)
        step_in(0, TRACE_FORK, FUNCTION + depth);
    for (unsigned depth = 0; depth < 3 * TRACE_DEPTH; depth++)
        step(TRACE_LEAVE), step(TRACE_JOIN);
    collect(true);
    assert_int_equal(sums.calls, TRACE_DEPTH);
    assert_int_equal(timing.depth, 0);
}

static void what_has_no_room_is_counted(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 3; round++) {
        /* This one makes later records straddle the end of the ring. */
        trace_log_put(the_log, &(struct trace_release){.head = TRACE_HEAD(TRACE_RELEASE, trace_release)}.head,
                      now);
        for (unsigned i = 0; i < 10000; i++)
            trace_log_put(the_log, &(struct trace_fault){.head = TRACE_HEAD(TRACE_FAULT, trace_fault)}.head,
                          now);
        collect(true);
    }
    assert_int_equal(sums.faults, 3 * (TRACE_RING_SIZE / sizeof(struct trace_fault) - 1));
    assert_int_equal(sums.faults + sums.dropped.faults, 30000);

    for (unsigned i = 0; i < TRACE_TALLIES + 10; i++)
        step_in(0, TRACE_FORK, FUNCTION + 16 * i), step(TRACE_LEAVE), step(TRACE_JOIN);
    collect(true);
    assert_int_equal(sums.calls, TRACE_TALLIES);
    assert_int_equal(sums.dropped.others, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(long_calls_are_exact, begin),
        cmocka_unit_test_setup(a_million_tiny_calls_are_sampled_and_take_little_room, begin),
        cmocka_unit_test_setup(a_long_call_among_tiny_ones_counts, begin),
        cmocka_unit_test_setup(a_call_that_never_ends_counts, begin),
        cmocka_unit_test_setup(tiny_barriers_are_sampled, begin),
        cmocka_unit_test_setup(tasks_are_work, begin),
        cmocka_unit_test_setup(time_follows_the_thread, begin),
        cmocka_unit_test_setup(deep_nesting_unwinds, begin),
        cmocka_unit_test_setup(what_has_no_room_is_counted, begin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
