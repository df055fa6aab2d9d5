/* Made-up programs run on made-up jobs, window by window, as the placement directs. */
#include "common/base/compiler.h"
#include "runtime/policy/activity.h"
#include "runtime/policy/scopes.h"
#include "support/unit.h"

#include <string.h>

#define MS 1e6
#define SECOND 1e9
#define GIGABYTE (1 << 18) /* in pages */
#define BULK_PAGE_NS 3000
#define MOST_NODES 8

/* A stretch of a program in one region, by what it does on several nodes. */
struct phase {
    double alone_ns;   /* its time on the origin */
    double efficiency; /* the share of its time that two nodes compute */
    double crowding;   /* by which that shrinks with each further node */
    double noise;
    double exchange_ns; /* on several nodes, it first waits this long for pages that have moved before */
    unsigned region;
    bool is_short; /* it consists of many calls */
};

struct program {
    double pages;   /* move whenever the threads have moved */
    double page_ns; /* on the way out; 0 for a bulk transfer */
    unsigned repeats;
    struct phase phases[4];
};

struct outcome {
    double wall_ns;
    unsigned changes;
    uint64_t nodes; /* at the end */
};

static struct policy_job job;
static struct policy_scopes scopes;
static struct policy_region regions[4];

static void start(unsigned count, unsigned cpus, uint64_t remembered)
{
    job = (struct policy_job){.node_count = count, .team_size = count * cpus, .prices.fetch_ns = 25000};
    for (unsigned node = 0; node < count; node++)
        job.nodes[node] = (struct policy_node){.cpus = cpus, .speed = 1};
    memset(&scopes, 0, sizeof scopes);
    memset(regions, 0, sizeof regions);
    policy_scopes_start(&scopes, &job, (struct job_nodes){{remembered}});
}

static uint64_t nodes_now(void)
{
    return policy_scopes_epoch(&scopes)->nodes.words[0];
}

static uint64_t nodes_of(unsigned region)
{
    return policy_scopes_decision(&scopes, regions[region].scope).epoch.nodes.words[0];
}

static void step(struct policy_window window)
{
    job.elapsed_ns += window.wall_ns;
    policy_scopes_step(&scopes, &job, &window);
}

/* Fills in a window's activity, and returns the progress in time on the origin. */
static double act(uint64_t nodes, double efficiency, double wall_ns, struct job_activity *activity)
{
    double power = 0;
    for (unsigned node = 0; node < job.node_count; node++) {
        if (!(nodes >> node & 1))
            continue;
        double cpus = job.nodes[node].cpus, waiting = wall_ns * (1 - efficiency);
        double faults = waiting / job.prices.fetch_ns / 10;
        power += cpus * job.nodes[node].speed;
        /* Part of a fault's cost looks like work. */
        activity[node] = (struct job_activity){
            .work_ns = (uint64_t)(cpus * wall_ns * efficiency + faults * job.prices.fetch_ns / 2),
            .busy_ns = (uint64_t)(wall_ns * efficiency),
            .cpu_ns = (uint64_t)(cpus * wall_ns),
            .fault_ns = (uint64_t)(cpus * waiting),
            .faults = (uint64_t)faults};
    }
    return wall_ns * efficiency * power / (job.nodes[0].cpus * job.nodes[0].speed);
}

static struct outcome run(struct program program)
{
    struct outcome outcome = {.nodes = nodes_now()};
    uint64_t random = 1;
    double moved = 0; /* of the pages, away from the origin */
    for (unsigned index = 0; index < 4 * (program.repeats ? program.repeats : 1); index++) {
        struct phase phase = program.phases[index % 4];
        struct policy_region *region = &regions[phase.region];
        if (phase.alone_ns > 0 && region->scope != scopes.current)
            policy_scopes_enter(&scopes, region->scope);
        for (bool first = true; phase.alone_ns > 1; first = false) {
            outcome.changes += outcome.nodes != nodes_now();
            outcome.nodes = nodes_now();
            struct job_activity activity[MOST_NODES] = {0};
            int count = __builtin_popcountll(outcome.nodes);
            double wall_ns = policy_scopes_window_ns(&scopes, &job);
            double left = count > 1 ? program.pages - moved : moved;
            if (left >= 1) {
                double page_ns = count > 1 && program.page_ns > 0 ? program.page_ns : BULK_PAGE_NS;
                double pages = BASE_MIN(left, wall_ns / page_ns);
                wall_ns = pages * page_ns;
                moved += count > 1 ? pages : -pages;
                activity[count > 1] = (struct job_activity){
                    .fault_ns = (uint64_t)wall_ns, .pages = (uint64_t)pages, .new_pages = (uint64_t)pages};
            } else if (count > 1 && phase.exchange_ns > 0) {
                phase.exchange_ns -= wall_ns;
                activity[0].pages = activity[1].pages = (uint64_t)(wall_ns / BULK_PAGE_NS / 2);
            } else {
                double jitter = phase.noise * ((double)(unit_random(&random) % 2001) / 1000 - 1);
                double efficiency = phase.efficiency / (1 + phase.crowding * (count - 2)) * (1 + jitter);
                efficiency = count == 1 ? 1 : BASE_MIN(efficiency, 1);
                wall_ns *= BASE_MIN(phase.alone_ns / act(outcome.nodes, efficiency, wall_ns, activity), 1);
                phase.alone_ns -= act(outcome.nodes, efficiency, wall_ns, activity);
            }
            outcome.wall_ns += wall_ns;
            step((struct policy_window){wall_ns, activity, region, .is_one_call = !first && !phase.is_short});
        }
    }
    return outcome;
}

static struct outcome run_one(struct phase phase)
{
    return run((struct program){.pages = 5000, .phases = {phase}});
}

static void a_program_that_scales_is_left_alone(void **state)
{
    (void)state;
    start(4, 8, 0);
    assert_int_equal(run_one((struct phase){10 * SECOND, 0.5, .noise = 0.9}).changes, 0);
}

static void a_program_that_thrashes_loses_little(void **state)
{
    (void)state;
    for (unsigned nodes = 2; nodes <= MOST_NODES; nodes *= 2) {
        for (int percent = 1; percent < 50; percent += 6) {
            for (unsigned seconds = 2; seconds < 12; seconds++) {
                start(nodes, 2, 0);
                struct phase phase = {seconds * SECOND, percent / 100.0, .crowding = 1, .noise = 0.3};
                assert_true(run_one(phase).wall_ns < (nodes == 2 ? 1.07 : 1.15) * phase.alone_ns);
            }
        }
    }
}

static void retries_grow_rare(void **state)
{
    (void)state;
    start(2, 1, 0);
    struct outcome outcome = run_one((struct phase){600 * SECOND, 0.1, .noise = 0.5});
    assert_in_range(outcome.changes, 3, 30);
    assert_true(outcome.wall_ns < 1.015 * 600 * SECOND);
}

static void noise_at_the_break_even_does_not_flap(void **state)
{
    (void)state;
    start(2, 1, 0);
    struct outcome outcome = run_one((struct phase){60 * SECOND, 0.53, .noise = 0.4});
    assert_in_range(outcome.changes, 0, 10);
    assert_true(outcome.wall_ns < 1.02 * 60 * SECOND);
}

static void phases_of_one_region_are_followed_both_ways(void **state)
{
    (void)state;
    struct phase bad = {3 * SECOND, 0.05, .noise = 0.1}, good = {20 * SECOND, .efficiency = 1};
    start(2, 4, 0);
    struct outcome outcome = run((struct program){.phases = {bad, good}});
    assert_int_equal(outcome.nodes, 3);
    assert_true(outcome.wall_ns < 16 * SECOND);
    start(2, 4, 0);
    assert_true(run((struct program){.phases = {good, bad}}).wall_ns < 1.1 * 13 * SECOND);
}

static void new_regions_are_tried_soon(void **state)
{
    (void)state;
    start(2, 1, 0);
    struct phase setup = {100 * MS, 0.1, .is_short = true},
                 solver = {4 * SECOND, 1, .region = 1, .is_short = true};
    assert_true(run((struct program){.pages = 5000, .phases = {setup, solver}}).wall_ns <
                1.15 * 2.1 * SECOND);
}

static void a_first_transfer_of_many_gigabytes_is_kept(void **state)
{
    (void)state;
    for (unsigned gigabytes = 1; gigabytes <= 64; gigabytes *= 8) {
        start(2, 1, 0);
        /* The first step learns what to prefetch, at a third of the price of the first transfer. */
        double transfer_ns = gigabytes * GIGABYTE * 4000.0;
        struct phase learning = {10 * MS, 1, .exchange_ns = transfer_ns / 3};
        struct program program = {gigabytes * GIGABYTE, 4000, .phases = {learning, {5 * transfer_ns, 0.9}}};
        assert_int_equal(run(program).changes, 0);
    }
}

static void a_first_transfer_by_slow_round_trips_is_given_up(void **state)
{
    (void)state;
    start(2, 1, 0);
    struct program program = {GIGABYTE, 500000, .phases = {{2 * SECOND, 1}}};
    assert_true(run(program).wall_ns < 1.05 * 2 * SECOND);
}

/* As in an FFT, one long region waits for a transposition. By itself it would be faster on one node. */
static void regions_that_gain_together_stay_together(void **state)
{
    (void)state;
    start(2, 1, 0);
    struct phase across = {120 * MS, 1, .exchange_ns = 90 * MS}, along = {300 * MS, 1, .region = 1};
    assert_int_equal(run((struct program){40000, .repeats = 20, .phases = {across, along}}).changes, 0);
    assert_int_equal(scopes.count, 3);
}

static void long_regions_are_placed_apart(void **state)
{
    (void)state;
    struct program program = {500, .repeats = 100, .phases = {{100 * MS, 0.05}, {200 * MS, 1, .region = 1}}};
    start(2, 1, 0);
    assert_true(run(program).wall_ns < 1.12 * 100 * 200 * MS);
    assert_int_equal(nodes_of(0), 1);
    assert_int_equal(nodes_of(1), 3);
    assert_false(policy_scopes_want_pages_home(&scopes));

    /* Not if carrying the data to and fro costs more than the second gains. */
    program.pages = 30000;
    start(2, 1, 0);
    assert_true(run(program).wall_ns < 1.1 * 100 * 300 * MS);

    start(2, 1, 0);
    run((struct program){500, .repeats = 100, .phases = {{4 * MS, 0.05}, {8 * MS, 1, .region = 1}}});
    assert_int_equal(scopes.count, 1);
}

static void regions_that_are_apart_pay_for_moving_the_data(void **state)
{
    (void)state;
    start(2, 1, 1);
    policy_scopes_resume(&scopes, &job, &regions[1], job_nodes_all(2));
    struct program program = {30000, .repeats = 20, .phases = {{100 * MS, 1, .region = 1}, {100 * MS, 0.05}}};
    run(program);
    assert_int_equal(nodes_of(1), 1);
}

static void some_nodes_may_gain_where_all_do_not(void **state)
{
    (void)state;
    start(8, 1, 0);
    struct outcome outcome = run_one((struct phase){10 * SECOND, 0.9, .crowding = 1.1});
    assert_in_range(__builtin_popcountll(outcome.nodes), 2, 4);
    assert_true(outcome.wall_ns < 10 * SECOND);
}

/* 16 fast cores at the origin, and 96 slow ones. */
static struct outcome run_on_the_papers_machine(double ratio, bool misses_often, struct phase phase)
{
    start(2, 56, 0);
    job.nodes[0] = (struct policy_node){16, 2560, 1};
    job.nodes[1] = (struct policy_node){96, 341, 1 / ratio};
    job.misses_often = misses_often;
    return run((struct program){.phases = {phase}});
}

static void the_papers_machine_falls_back_to_the_stronger_node(void **state)
{
    (void)state;
    static const double ratios[] = {3, 2.5, 1, 3.67, 5.5, 8};
    struct phase bad = {0.5 * SECOND, 0.02, .noise = 0.2}, good = {5 * SECOND, .efficiency = 1};
    for (size_t i = 0; i < sizeof ratios / sizeof *ratios; i++) {
        assert_int_equal(run_on_the_papers_machine(ratios[i], false, bad).nodes, ratios[i] < 4 ? 2 : 1);
        assert_int_equal(run_on_the_papers_machine(ratios[i], true, bad).nodes, 1);
        assert_int_equal(run_on_the_papers_machine(ratios[i], true, good).changes, 0);
    }
}

static void a_remembered_node_costs_nothing(void **state)
{
    (void)state;
    start(8, 1, 1);
    assert_int_equal(run_one((struct phase){5 * SECOND, .efficiency = 0.01}).changes, 0);
}

/* How long the nodes stay if they spend every millisecond so; 2 s at most. */
static unsigned ms_until_change(bool is_forced, struct job_activity origin, struct job_activity other)
{
    unsigned ms = 0;
    for (uint64_t nodes = nodes_now(); ms < 2000 && nodes_now() == nodes; ms++)
        step((struct policy_window){MS, (struct job_activity[]){origin, other}, .is_forced = is_forced});
    return ms;
}

static void sleeping_is_no_loss(void **state)
{
    (void)state;
    start(2, 1, 0);
    assert_int_equal(ms_until_change(false, (struct job_activity){0}, (struct job_activity){.messages = 1}),
                     2000);
}

static void only_a_transfer_that_goes_one_way_is_excused(void **state)
{
    (void)state;
    struct job_activity fetching = {.faults = 5, .fault_ns = 1000000, .pages = 100, .new_pages = 100};
    start(2, 1, 0);
    assert_int_equal(ms_until_change(false, (struct job_activity){0}, fetching), 2000);
    start(2, 1, 0);
    assert_in_range(ms_until_change(false, fetching, fetching), 30, 100);
}

/* At 0.5 ms a round trip, a thread takes some 80 ms to reach its data. */
static void a_slow_link_gets_time_to_start(void **state)
{
    (void)state;
    start(2, 1, 0);
    job.prices.fetch_ns = 600000;
    struct job_activity faulting = {.faults = 1, .fault_ns = 1000000, .pages = 1, .new_pages = 1};
    assert_in_range(ms_until_change(false, (struct job_activity){0}, faulting), 90, 150);
}

static void a_long_serial_start_buys_a_long_try(void **state)
{
    (void)state;
    struct job_activity faulting = {.faults = 25, .fault_ns = 1000000};
    start(2, 1, 0);
    assert_in_range(ms_until_change(false, faulting, faulting), 30, 100);
    start(2, 1, 0);
    job.elapsed_ns = 100 * SECOND;
    assert_in_range(ms_until_change(false, faulting, faulting), 1000, 1200);
}

/* The threads seem busy for 70% of the time, and fault after every 140 us. */
static void faults_below_the_break_even_outweigh_seeming_work(void **state)
{
    (void)state;
    struct job_activity spinning = {
        .work_ns = 700000, .busy_ns = 700000, .cpu_ns = 1000000, .faults = 5, .fault_ns = 300000};
    for (int break_even_us = 0; break_even_us <= 300; break_even_us += 100) {
        start(2, 1, 0);
        job.prices.break_even_ns = break_even_us * 1000;
        assert_int_equal(ms_until_change(false, spinning, spinning) == 2000, break_even_us < 140);
    }
}

/* How long the team stays on a node of twice the origin's speed. The origin fetches back what is not new. */
static unsigned ms_away(bool is_forced, double busy, struct job_activity away)
{
    start(2, 1, 2);
    job.nodes[0].speed = 0.5;
    away.busy_ns = away.work_ns = away.cpu_ns = (uint64_t)(busy * MS);
    unsigned ms = ms_until_change(
        is_forced, (struct job_activity){.fault_ns = away.new_pages ? 0 : away.fault_ns}, away);
    assert_int_equal(policy_scopes_epoch(&scopes)->cause,
                     ms < 2000 ? POLICY_NEEDS_ORIGIN : POLICY_REMEMBERED);
    return ms;
}

static void traffic_with_the_origin_brings_the_team_home(void **state)
{
    (void)state;
    assert_in_range(ms_away(false, 0.1, (struct job_activity){.trips_home = 25}), 30, 150);
    assert_int_equal(ms_away(false, 0.7, (struct job_activity){.trips_home = 25}), 2000);
    assert_int_equal(ms_away(false, 0, (struct job_activity){0}), 2000);
    /* Pages that the origin keeps taking back. */
    assert_in_range(ms_away(false, 0.1, (struct job_activity){.fault_ns = 400000}), 30, 150);
    assert_int_equal(ms_away(false, 0.9, (struct job_activity){.fault_ns = 100000}), 2000);
    /* Futexes, but not the messages of a first transfer. */
    assert_in_range(ms_away(false, 0.7, (struct job_activity){.messages = 50}), 30, 150);
    struct job_activity transfer = {
        .faults = 10, .messages = 50, .fault_ns = 800000, .pages = 9, .new_pages = 9};
    assert_int_equal(ms_away(false, 0.1, transfer), 2000);
}

static void a_team_in_transit_gets_time_to_arrive(void **state)
{
    (void)state;
    assert_in_range(ms_away(true, 0.1, (struct job_activity){.fault_ns = 400000}), 500, 1500);
    /* No thread faults at the origin, so all have arrived. */
    assert_in_range(ms_away(true, 0.7, (struct job_activity){.messages = 50}), 30, 150);
}

static void a_retry_waits_for_all_that_the_last_one_cost(void **state)
{
    (void)state;
    struct job_activity faulting = {.faults = 25, .fault_ns = 1000000}, idle = {0};
    start(2, 1, 0);
    unsigned cost_ms = ms_until_change(false, faulting, faulting);
    assert_false(policy_scopes_want_pages_home(&scopes));
    cost_ms += ms_until_change(false, faulting, idle);
    assert_true(policy_scopes_want_pages_home(&scopes));
    assert_false(policy_scopes_want_pages_home(&scopes));
    unsigned seconds = 2;
    for (; nodes_now() == 1; seconds++)
        step((struct policy_window){SECOND, .activity = (struct job_activity[]){idle, idle}});
    assert_in_range(seconds, POLICY_RETRY_PATIENCE * cost_ms / 1000 - 1,
                    POLICY_RETRY_PATIENCE * cost_ms / 1000 + 2);
}

static void system_calls_do_not_hold_a_retry_back(void **state)
{
    (void)state;
    start(2, 1, 2);
    job.nodes[0].speed = 0.5;
    struct job_activity calling = {
        .work_ns = 900000, .busy_ns = 900000, .cpu_ns = 1000000, .messages = 4, .trips_home = 4};
    for (int round = 0; round < 6 && nodes_now() == 2; round++)
        ms_until_change(false, (struct job_activity){0}, calling);
    assert_int_equal(policy_scopes_epoch(&scopes)->cause, POLICY_RETRY);
}

static void resize(unsigned size)
{
    unsigned before = job.team_size;
    job.team_size = size;
    policy_scopes_resize(&scopes, &job, before);
}

static void a_large_team_waits_until_moving_it_is_cheap(void **state)
{
    (void)state;
    start(2, 4, 0);
    resize(32);
    assert_int_equal(nodes_now(), 3);
    resize(1000);
    assert_int_equal(policy_scopes_epoch(&scopes)->cause, POLICY_LARGE_TEAM);
    assert_int_equal(run_one((struct phase){10 * SECOND, .efficiency = 1}).nodes, 1);
    assert_int_equal(run_one((struct phase){10 * SECOND, .efficiency = 1}).nodes, 3);
    /* Once it is spread, a few more threads do not send it back. */
    resize(1010);
    assert_int_equal(nodes_now(), 3);
}

static uint64_t clock_ms;
static unsigned readings, busy_nodes;

/* Each of the first nodes works for longer than the one before. */
static void read_node(unsigned node, struct job_activity *totals)
{
    readings++;
    *totals = (struct job_activity){.work_ns = node < busy_nodes ? clock_ms * (100000 + 500 * node) : 0};
}

/* Returns the sampled work of one millisecond as a percentage of the true work. */
static unsigned sample(struct policy_activity *activity, unsigned used)
{
    struct job_nodes nodes = job_nodes_all(used);
    readings = 0;
    policy_activity_read(activity, &job, &nodes, ++clock_ms * 1000000);
    uint64_t sampled_ns = 0, true_ns = 0;
    for (unsigned node = 0; node < job.node_count; node++) {
        sampled_ns += activity->since[node].work_ns;
        true_ns += node < busy_nodes ? 100000 + 500 * node : 0;
    }
    return (unsigned)(100 * sampled_ns / BASE_MAX(true_ns, 1));
}

static void a_large_job_is_sampled(void **state)
{
    (void)state;
    static struct policy_activity activity;
    start(JOB_MAX_NODES, 64, 0);
    policy_activity_init(&activity, job.node_count, read_node);
    busy_nodes = JOB_MAX_NODES;
    assert_in_range(sample(&activity, JOB_MAX_NODES), 99, 101);
    assert_int_equal(readings, 15);
    /* Once the nodes that were left have stopped, another stands for the stratum from 64 to 127. */
    busy_nodes = 80;
    sample(&activity, 80);
    assert_in_range(sample(&activity, 80), 99, 101);
    busy_nodes = 3;
    assert_int_equal(sample(&activity, JOB_MAX_NODES), 100);
    busy_nodes = 1;
    sample(&activity, 1);
    assert_int_equal(sample(&activity, 1), 100);
    assert_int_equal(readings, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_that_scales_is_left_alone),
        cmocka_unit_test(a_program_that_thrashes_loses_little),
        cmocka_unit_test(retries_grow_rare),
        cmocka_unit_test(noise_at_the_break_even_does_not_flap),
        cmocka_unit_test(phases_of_one_region_are_followed_both_ways),
        cmocka_unit_test(new_regions_are_tried_soon),
        cmocka_unit_test(a_first_transfer_of_many_gigabytes_is_kept),
        cmocka_unit_test(a_first_transfer_by_slow_round_trips_is_given_up),
        cmocka_unit_test(regions_that_gain_together_stay_together),
        cmocka_unit_test(long_regions_are_placed_apart),
        cmocka_unit_test(regions_that_are_apart_pay_for_moving_the_data),
        cmocka_unit_test(some_nodes_may_gain_where_all_do_not),
        cmocka_unit_test(the_papers_machine_falls_back_to_the_stronger_node),
        cmocka_unit_test(a_remembered_node_costs_nothing),
        cmocka_unit_test(sleeping_is_no_loss),
        cmocka_unit_test(only_a_transfer_that_goes_one_way_is_excused),
        cmocka_unit_test(a_slow_link_gets_time_to_start),
        cmocka_unit_test(a_long_serial_start_buys_a_long_try),
        cmocka_unit_test(faults_below_the_break_even_outweigh_seeming_work),
        cmocka_unit_test(traffic_with_the_origin_brings_the_team_home),
        cmocka_unit_test(a_team_in_transit_gets_time_to_arrive),
        cmocka_unit_test(a_retry_waits_for_all_that_the_last_one_cost),
        cmocka_unit_test(system_calls_do_not_hold_a_retry_back),
        cmocka_unit_test(a_large_team_waits_until_moving_it_is_cheap),
        cmocka_unit_test(a_large_job_is_sampled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
