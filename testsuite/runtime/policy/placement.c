/* Made-up programs run on made-up jobs, window by window, as the placement directs. */
#include "runtime/policy/scopes.h"
#include "support/unit.h"

#include <string.h>

#define MS 1e6
#define SECOND 1e9
#define MOST_NODES 64

/* A stretch of a program, by what it does on several nodes. */
struct phase {
    double alone_ns;    /* its time on the origin */
    double parallel;    /* the share of that in regions */
    double efficiency;  /* the share of a region's time that two nodes compute */
    double crowding;    /* by which that shrinks with each further node */
    double transfer_ns; /* of its data, whenever threads have moved */
    double noise;
};

struct outcome {
    double wall_ns, spread_ns;
    unsigned changes;
    uint64_t nodes; /* at the end */
    enum policy_cause first_cause;
};

/* These tests write a set of nodes as a bit for each. */
static struct job_nodes set_of(uint64_t bits)
{
    return (struct job_nodes){{bits}};
}

static struct policy_job equal_nodes(unsigned count, unsigned cpus)
{
    struct policy_job job = {.node_count = count, .team_size = count * cpus, .prices.fetch_ns = 25000};
    for (unsigned node = 0; node < count; node++)
        job.nodes[node] = (struct policy_node){.cpus = cpus, .speed = 1};
    return job;
}

/* Fills in a window's activity, and returns the progress in time on the origin. */
static double act(const struct policy_job *job, uint64_t nodes, const struct phase *phase, double efficiency,
                  double wall_ns, struct job_activity *activity)
{
    unsigned first = (unsigned)__builtin_ctzll(nodes);
    double origin = job->nodes[0].cpus * job->nodes[0].speed, power = 0;
    for (unsigned node = 0; node < job->node_count; node++)
        power += nodes >> node & 1 ? job->nodes[node].cpus * job->nodes[node].speed : 0;
    double serial = (1 - phase->parallel) * job->nodes[0].speed / job->nodes[first].speed;
    double regions = phase->parallel * origin / power / efficiency, scale = wall_ns / (serial + regions);
    for (unsigned node = 0; node < job->node_count; node++) {
        double cpus = nodes >> node & 1 ? job->nodes[node].cpus : 0,
               alone = node == first ? serial * scale : 0;
        double waiting = cpus * regions * scale * (1 - efficiency), computing = regions * scale * efficiency;
        activity[node] = (struct job_activity){
            .work_ns = (uint64_t)(alone + cpus * computing),
            .busy_ns = (uint64_t)(alone + (cpus > 0 ? computing : 0)),
            .cpu_ns = (uint64_t)(cpus * wall_ns),
            .fault_ns = (uint64_t)waiting,
            .faults = (uint64_t)(waiting / job->nodes[node].cpus / job->prices.fetch_ns / 10)};
        /* Part of a fault's cost looks like work. */
        activity[node].work_ns += (uint64_t)((double)activity[node].faults * job->prices.fetch_ns / 2);
    }
    return scale;
}

static struct outcome run(const struct policy_job *job, uint64_t remembered, const struct phase *phases)
{
    struct policy_placement placement = policy_placement_start(job, set_of(remembered));
    struct outcome outcome = {0};
    uint64_t random = 1;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it cannot compare doubles. */
    for (; phases->alone_ns > 0; phases++) {
        for (double left = phases->alone_ns, transfer = phases->transfer_ns; left > 0;) {
            struct job_activity activity[MOST_NODES] = {0};
            uint64_t nodes = placement.epoch.nodes.words[0];
            int count = __builtin_popcountll(nodes);
            double wall_ns = policy_placement_window_ns(&placement, job);
            double jitter = phases->noise * ((double)(unit_random(&random) % 2001) / 1000 - 1);
            double efficiency =
                count == 1 ? 1 : phases->efficiency / (1 + phases->crowding * (count - 2)) * (1 + jitter);
            if (count > 1 && transfer > 0) {
                transfer -= wall_ns;
                activity[1].fault_ns = activity[1].settling_ns = (uint64_t)wall_ns * job->nodes[1].cpus;
            } else {
                left -= act(job, nodes, phases, efficiency < 1 ? efficiency : 1, wall_ns, activity);
            }
            outcome.wall_ns += wall_ns;
            outcome.spread_ns += count > 1 ? wall_ns : 0;
            struct policy_epoch ended;
            if (policy_placement_step(&placement, job, wall_ns, activity, &ended)) {
                assert_int_equal(ended.nodes.words[0], nodes);
                transfer = phases->transfer_ns;
                outcome.first_cause = outcome.changes++ ? outcome.first_cause : placement.epoch.cause;
            }
        }
    }
    outcome.nodes = placement.epoch.nodes.words[0];
    return outcome;
}

static void a_program_that_scales_is_left_alone(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(4, 8);
    struct outcome outcome =
        run(&job, 0, (struct phase[]){{10 * SECOND, 0.9, 0.8, 0, 100 * MS, 0.5}, {.alone_ns = 0}});
    assert_int_equal(outcome.changes, 0);
    assert_true(outcome.wall_ns < 5 * SECOND);
}

static void a_program_that_thrashes_loses_little(void **state)
{
    (void)state;
    for (unsigned nodes = 2; nodes <= 8; nodes *= 2) {
        for (int percent = 1; percent < 50; percent += 6) {
            struct policy_job job = equal_nodes(nodes, 2);
            struct outcome outcome =
                run(&job, 0,
                    (struct phase[]){{4 * SECOND, 1, percent / 100.0, 1, 20 * MS, 0.3}, {.alone_ns = 0}});
            assert_true(outcome.wall_ns < 1.1 * 4 * SECOND);
        }
    }
}

static void retries_grow_rare(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(2, 1);
    struct outcome outcome =
        run(&job, 0, (struct phase[]){{600 * SECOND, 1, 0.1, 0, 20 * MS, 0.5}, {.alone_ns = 0}});
    assert_in_range(outcome.changes, 3, 30);
    assert_true(outcome.wall_ns < 1.01 * 600 * SECOND);
}

static void noise_at_the_break_even_does_not_flap(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(2, 1);
    struct outcome outcome =
        run(&job, 0, (struct phase[]){{60 * SECOND, 1, 0.53, 0, 5 * MS, 0.4}, {.alone_ns = 0}});
    assert_in_range(outcome.changes, 0, 20);
    assert_true(outcome.wall_ns < 1.02 * 60 * SECOND);
}

static void phases_are_followed_both_ways(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(2, 4);
    struct phase bad = {3 * SECOND, 1, 0.05, 0, 0, 0.1}, good = {20 * SECOND, 1, 1, 0, 0, 0};
    struct outcome outcome = run(&job, 0, (struct phase[]){bad, good, {.alone_ns = 0}});
    assert_int_equal(outcome.nodes, 3);
    assert_true(outcome.wall_ns < 15 * SECOND);
    outcome = run(&job, 0, (struct phase[]){good, bad, {.alone_ns = 0}});
    assert_true(outcome.wall_ns < 13.5 * SECOND);
}

static void a_transfer_without_end_is_given_up(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(2, 1);
    struct outcome outcome =
        run(&job, 0, (struct phase[]){{4 * SECOND, 1, 1, 0, 100 * SECOND, 0}, {.alone_ns = 0}});
    assert_int_equal(outcome.first_cause, POLICY_TRANSFER);
    assert_true(outcome.wall_ns < 1.1 * 4 * SECOND);
}

static void some_nodes_may_gain_where_all_do_not(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(8, 1);
    struct outcome outcome =
        run(&job, 0, (struct phase[]){{10 * SECOND, 1, 0.9, 1.1, 0, 0}, {.alone_ns = 0}});
    assert_in_range(__builtin_popcountll(outcome.nodes), 2, 4);
    assert_true(outcome.wall_ns < 10 * SECOND);
}

/* 16 fast cores at the origin, and 96 slow ones. */
static void the_papers_machine_falls_back_to_the_stronger_node(void **state)
{
    (void)state;
    static const double ratios[] = {3, 2.5, 1, 3.67, 5.5, 8};
    for (size_t i = 0; i < sizeof ratios / sizeof *ratios; i++) {
        struct policy_job job = {.node_count = 2,
                                 .team_size = 112,
                                 .prices.fetch_ns = 25000,
                                 .nodes = {{16, 2560, 1}, {96, 341, 1 / ratios[i]}}};
        struct outcome outcome =
            run(&job, 0, (struct phase[]){{0.3 * SECOND, 1, 0.02, 0, 0, 0.2}, {.alone_ns = 0}});
        assert_int_equal(outcome.nodes, ratios[i] < 4 ? 2 : 1);
        job.misses_often = true;
        assert_int_equal(
            run(&job, 0, (struct phase[]){{0.3 * SECOND, 1, 0.02, 0, 0, 0.2}, {.alone_ns = 0}}).nodes, 1);
        assert_int_equal(run(&job, 0, (struct phase[]){{5 * SECOND, 1, 1, 0, 0, 0}, {.alone_ns = 0}}).changes,
                         0);
    }
}

static void a_remembered_node_costs_nothing(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(8, 1);
    assert_true(run(&job, 1, (struct phase[]){{5 * SECOND, 1, 0.01, 0, 0, 0}, {.alone_ns = 0}}).spread_ns ==
                0);
}

static void sleeping_is_no_loss(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(2, 1);
    struct policy_placement placement = policy_placement_start(&job, set_of(0));
    struct job_activity idle[2] = {{.messages = 1}, {.messages = 1}};
    struct policy_epoch ended;
    for (int window = 0; window < 100; window++)
        assert_false(policy_placement_step(&placement, &job, 10 * MS, idle, &ended));
}

/* How long two nodes keep a team that spends every millisecond so; a second at most. */
static double ms_until_retreat(const struct policy_job *job, struct job_activity origin,
                               struct job_activity other)
{
    struct policy_placement placement = policy_placement_start(job, set_of(0));
    struct policy_epoch ended;
    int ms = 1;
    while (ms < 1000 &&
           !policy_placement_step(&placement, job, MS, (struct job_activity[]){origin, other}, &ended))
        ms++;
    return ms;
}

static const struct job_activity first_fetches = {.faults = 25, .fault_ns = 1000000, .settling_ns = 1000000};

/* As Rodinia's lud begins: the origin fetches back each page that the other node takes. */
static void a_transfer_that_is_undone_is_thrashing(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(2, 1);
    assert_in_range(ms_until_retreat(&job, (struct job_activity){0}, first_fetches), 150, 152);
    struct job_activity refetches = {.faults = 25, .fault_ns = 1000000};
    assert_in_range(ms_until_retreat(&job, refetches, first_fetches), 15, 17);
}

static void a_long_serial_start_buys_a_long_transfer(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(2, 1);
    job.head_start_ns = 4.5 * SECOND;
    assert_in_range(ms_until_retreat(&job, (struct job_activity){0}, first_fetches), 499, 502);
}

/* The threads seem busy for 70% of the time, and fault after every 140 us. */
static void faults_below_the_break_even_outweigh_seeming_work(void **state)
{
    (void)state;
    struct policy_job job = equal_nodes(2, 1);
    struct job_activity spinning = {
        .work_ns = 700000, .busy_ns = 700000, .cpu_ns = 1000000, .faults = 5, .fault_ns = 300000};
    assert_int_equal(ms_until_retreat(&job, spinning, spinning), 1000);
    job.prices.break_even_ns = 100000;
    assert_int_equal(ms_until_retreat(&job, spinning, spinning), 1000);
    job.prices.break_even_ns = 300000;
    assert_in_range(ms_until_retreat(&job, spinning, spinning), 20, 60);
}

static struct policy_region records[2];

/* Runs the regions in turn, 100 times. Each loses `refetch_ns` if the one before was on other nodes. */
static double alternate(struct policy_scopes *scopes, const struct phase regions[2], double refetch_ns)
{
    memset(records, 0, sizeof records);
    struct policy_job job = equal_nodes(2, 1);
    policy_scopes_start(scopes, &job, set_of(0));
    double total_ns = 0;
    uint64_t nodes = 3;
    for (int call = 0; call < 200; call++) {
        const struct phase *region = &regions[call % 2];
        struct policy_region *record = &records[call % 2];
        if (record->scope != scopes->current)
            policy_scopes_enter(scopes, record->scope);
        for (double left = region->alone_ns; left > 0;) {
            struct job_activity activity[MOST_NODES] = {0};
            if (nodes != policy_scopes_placement(scopes)->epoch.nodes.words[0]) {
                activity[0].fault_ns = activity[0].settling_ns =
                    (uint64_t)(refetch_ns * (nodes == 3 ? 2 : 1));
                nodes = policy_scopes_placement(scopes)->epoch.nodes.words[0];
                total_ns += refetch_ns;
                policy_scopes_step(scopes, &job, refetch_ns, activity, NULL);
            }
            bool first = left == region->alone_ns;
            left -= act(&job, nodes, region, nodes == 3 ? region->efficiency : 1, 2 * MS, activity);
            policy_scopes_step(scopes, &job, 2 * MS, activity, first ? NULL : record);
            total_ns += 2 * MS;
        }
    }
    return total_ns;
}

/* The windows that pass until the team leaves a node of twice the origin's speed, up to 100. */
static unsigned windows_away_while(bool is_forced, double busy, struct job_activity away)
{
    struct policy_job job = equal_nodes(2, 1);
    job.nodes[0].speed = 0.5;
    struct policy_placement placement = policy_placement_start(&job, set_of(2));
    placement.is_forced = is_forced;
    away.busy_ns = (uint64_t)(busy * 20 * MS);
    struct job_activity activity[2] = {{.fault_ns = away.fault_ns - away.settling_ns}, away};
    struct policy_epoch ended;
    unsigned windows = 0;
    while (windows < 100 && !policy_placement_step(&placement, &job, 20 * MS, activity, &ended))
        windows++;
    assert_int_equal(placement.epoch.nodes.words[0], windows < 100 ? 1 : 2);
    assert_int_equal(placement.epoch.cause, windows < 100 ? POLICY_NEEDS_ORIGIN : POLICY_REMEMBERED);
    return windows;
}

static unsigned windows_away(double busy, struct job_activity away)
{
    return windows_away_while(false, busy, away);
}

static void a_team_in_transit_gets_time_to_arrive(void **state)
{
    (void)state;
    assert_in_range(windows_away_while(true, 0.1, (struct job_activity){.fault_ns = 8000000}), 25, 75);
    /* No thread faults at the origin, so all have arrived. */
    assert_in_range(windows_away_while(true, 0.7, (struct job_activity){.messages = 1000}), 3, 5);
}

static void system_calls_bring_the_team_home(void **state)
{
    (void)state;
    assert_in_range(windows_away(0.1, (struct job_activity){.trips_home = 500}), 0, 2);
    /* A loaded machine makes few calls in a window, and does nothing else. */
    assert_in_range(windows_away(0, (struct job_activity){.trips_home = 5}), 10, 50);
    assert_int_equal(windows_away(0.7, (struct job_activity){.trips_home = 500}), 100);
    assert_int_equal(windows_away(0.1, (struct job_activity){.trips_home = 2}), 100);
    assert_int_equal(windows_away(0, (struct job_activity){.trips_home = 0}), 100);
    /* So do pages that the origin keeps taking back. */
    assert_in_range(windows_away(0.1, (struct job_activity){.fault_ns = 8000000}), 3, 5);
    assert_int_equal(windows_away(0.9, (struct job_activity){.fault_ns = 2000000}), 100);
    /* So do futexes, but not the messages of a first transfer. */
    assert_in_range(windows_away(0.7, (struct job_activity){.messages = 1000}), 3, 5);
    struct job_activity transfer = {
        .faults = 200, .messages = 1000, .fault_ns = 16000000, .settling_ns = 16000000};
    assert_int_equal(windows_away(0.1, transfer), 100);
}

static void long_regions_are_placed_apart(void **state)
{
    (void)state;
    static struct policy_scopes scopes[3];
    const struct phase regions[] = {{100 * MS, 1, 0.05, 0, 0, 0}, {200 * MS, 1, 1, 0, 0, 0}};
    assert_true(alternate(&scopes[0], regions, 2 * MS) < 1.1 * 100 * 200 * MS);
    assert_int_equal(policy_scopes_decision(&scopes[0], records[0].scope).epoch.nodes.words[0], 1);
    assert_int_equal(policy_scopes_decision(&scopes[0], records[1].scope).epoch.nodes.words[0], 3);

    assert_false(policy_scopes_have_come_home(&scopes[0]));

    /* Not if carrying the data to and fro costs more than the second gains. */
    assert_true(alternate(&scopes[1], regions, 80 * MS) < 1.1 * 100 * 300 * MS);

    alternate(&scopes[2], (struct phase[]){{4 * MS, 1, 0.05, 0, 0, 0}, {8 * MS, 1, 1, 0, 0, 0}}, 2 * MS);
    assert_int_equal(scopes[2].count, 1);
    assert_int_equal(policy_scopes_have_come_home(&scopes[2]),
                     policy_scopes_placement(&scopes[2])->epoch.nodes.words[0] == 1);
}

/* Of three regions in turn, the first is spread, the second leaves its data alone, and the third needs them.
 */
static void a_region_pays_for_pages_that_come_back_later(void **state)
{
    (void)state;
    static struct policy_scopes scopes;
    struct policy_job job = equal_nodes(2, 1);
    policy_scopes_start(&scopes, &job, set_of(0));
    scopes.count = 3;
    for (unsigned scope = 1; scope < 3; scope++) {
        scopes.items[scope].region = &records[scope - 1];
        scopes.items[scope].placement = policy_placement_start(&job, set_of(1));
    }
    for (unsigned scope = 0; scope < 3; scope++) {
        struct job_activity activity[MOST_NODES] = {0};
        policy_scopes_enter(&scopes, scope);
        act(&job, scope ? 1 : 3, &(struct phase){.parallel = 1}, scope < 2 ? 1 : 0.1, 100 * MS, activity);
        policy_scopes_step(&scopes, &job, 100 * MS, activity, NULL);
        assert_true((scopes.items[0].placement.credit_ns > 50 * MS) == (scope < 2));
    }
}

static void a_retry_waits_for_all_that_the_last_one_cost(void **state)
{
    (void)state;
    static struct policy_scopes scopes;
    struct policy_job job = equal_nodes(2, 1);
    policy_scopes_start(&scopes, &job, set_of(0));
    unsigned windows = 0;
    do {
        /* The first window thrashes, and the next ten wait for the pages to come back. */
        struct job_activity activity[MOST_NODES] = {0};
        act(&job, windows ? 1 : 3, &(struct phase){.parallel = 1}, windows > 10 ? 1 : 0.01, 20 * MS,
            activity);
        policy_scopes_step(&scopes, &job, 20 * MS, activity, NULL);
    } while (++windows < 1000 && policy_scopes_placement(&scopes)->epoch.nodes.words[0] == 1);
    assert_in_range(windows, 10 * POLICY_RETRY_PATIENCE, 12 * POLICY_RETRY_PATIENCE);
}

/* On a node of twice the origin's speed, they take a tenth of the time. */
static void system_calls_do_not_hold_a_retry_back(void **state)
{
    (void)state;
    static struct policy_scopes scopes;
    struct policy_job job = equal_nodes(2, 1);
    job.nodes[0].speed = 0.5;
    policy_scopes_start(&scopes, &job, set_of(2));
    for (unsigned windows = 0; windows < 1000 && scopes.ended_count == 0; windows++) {
        struct job_activity activity[MOST_NODES] = {
            [1] = {
                .work_ns = 18 * MS, .busy_ns = 18 * MS, .cpu_ns = 20 * MS, .messages = 80, .trips_home = 80}};
        policy_scopes_step(&scopes, &job, 20 * MS, activity, NULL);
    }
    assert_int_equal(policy_scopes_placement(&scopes)->epoch.cause, POLICY_RETRY);
}

static void a_large_team_waits_until_moving_it_is_cheap(void **state)
{
    (void)state;
    static struct policy_scopes scopes;
    static struct policy_region region;
    struct policy_job job = equal_nodes(2, 4);
    policy_scopes_start(&scopes, &job, set_of(0));
    job.team_size = 32;
    policy_scopes_resize(&scopes, &job, 8);
    assert_int_equal(policy_scopes_placement(&scopes)->epoch.nodes.words[0], 3);

    job.team_size = 1000;
    policy_scopes_resize(&scopes, &job, 32);
    assert_int_equal(policy_scopes_placement(&scopes)->epoch.cause, POLICY_LARGE_TEAM);
    unsigned windows = 0;
    for (; policy_scopes_placement(&scopes)->epoch.nodes.words[0] == 1; windows++) {
        struct job_activity activity[2] = {{.work_ns = 80 * MS, .busy_ns = 20 * MS, .cpu_ns = 80 * MS}};
        policy_scopes_step(&scopes, &job, 20 * MS, activity, &region);
    }
    assert_in_range(windows * 20 * MS, 10 * SECOND, 20 * SECOND);

    /* Once it is spread, a few more threads do not send it back. */
    job.team_size = 1010;
    policy_scopes_resize(&scopes, &job, 1000);
    assert_int_equal(policy_scopes_placement(&scopes)->epoch.nodes.words[0], 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_that_scales_is_left_alone),
        cmocka_unit_test(a_program_that_thrashes_loses_little),
        cmocka_unit_test(retries_grow_rare),
        cmocka_unit_test(noise_at_the_break_even_does_not_flap),
        cmocka_unit_test(phases_are_followed_both_ways),
        cmocka_unit_test(a_transfer_without_end_is_given_up),
        cmocka_unit_test(some_nodes_may_gain_where_all_do_not),
        cmocka_unit_test(the_papers_machine_falls_back_to_the_stronger_node),
        cmocka_unit_test(a_remembered_node_costs_nothing),
        cmocka_unit_test(sleeping_is_no_loss),
        cmocka_unit_test(a_large_team_waits_until_moving_it_is_cheap),
        cmocka_unit_test(a_transfer_that_is_undone_is_thrashing),
        cmocka_unit_test(a_long_serial_start_buys_a_long_transfer),
        cmocka_unit_test(faults_below_the_break_even_outweigh_seeming_work),
        cmocka_unit_test(a_team_in_transit_gets_time_to_arrive),
        cmocka_unit_test(system_calls_bring_the_team_home),
        cmocka_unit_test(long_regions_are_placed_apart),
        cmocka_unit_test(a_retry_waits_for_all_that_the_last_one_cost),
        cmocka_unit_test(system_calls_do_not_hold_a_retry_back),
        cmocka_unit_test(a_region_pays_for_pages_that_come_back_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
