/* HetProbe in a fake job, whose page faults the loop's body makes up. hetprobe_nodes.sh runs this under
 * several settings. cmocka's assertions are for the main thread; members use CHECK. */
#include <string.h>

#include "runtime/loop/loop.h"
#include "runtime/settings/settings.h"
#include "runtime/team/barrier.h"
#include "runtime/team/binding.h"
#include "runtime/team/region.h"
#include "support/await.h"
#include "support/check.h"
#include "support/fake_job.h"
#include "support/unit.h"

#define COUNT 2000

/* So many that no delay of a thread can make the fault period long. */
#define STORM UINT64_C(1000000000)

enum storm {
    CALM,
    AWAY_FROM_HOME,
    EVERYWHERE,
};

struct trial {
    enum storm storm;
    bool copied; /* each member names the loop differently, as if the compiler had copied the call */
    bool moves;  /* members 1 and 2 change their nodes first */
    _Atomic long ran[FAKE_NODES];
    _Atomic int visits[COUNT];
    _Atomic bool shared; /* a member took a slot */
};

static _Thread_local uint64_t faults;
static unsigned loops_so_far;

static void thread_faults(uint64_t *count, uint64_t *ns)
{
    *count = faults;
    *ns = 0;
}

/* Every test has a loop of its own, and so a fresh cache entry. */
static const void *key_of(const struct trial *trial, const struct team_thread *self)
{
    static const char keys[16][FAKE_CPUS];
    return &keys[loops_so_far][trial->copied ? self->number : 0];
}

static void run_loop(struct team_thread *self, struct trial *trial)
{
    loop_begin(self, COUNT, &(struct loop_schedule){.kind = LOOP_RUNTIME, .key = key_of(trial, self)});
    unsigned node = job_current->migration.node();
    struct loop_range range;
    while (loop_next(self, &range)) {
        CHECK(range.end > range.begin);
        for (uint64_t i = range.begin; i < range.end; i++)
            trial->visits[i]++;
        trial->ran[node] += (long)loop_range_size(range);
        if (trial->storm == EVERYWHERE || (trial->storm == AWAY_FROM_HOME && node != 0))
            faults += STORM;
    }
    if (loop_of(self)->slot)
        trial->shared = true;
}

static void region(void *data)
{
    struct trial *trial = data;
    struct team_thread *self = team_self();
    /* After two moves, the layout may lie where it did before. */
    for (unsigned mover = 1; trial->moves && mover <= 2; mover++) {
        if (self->number == mover)
            CHECK(team_request_domain(self, job_current->migration.node() == 0 ? FAKE_DOMAINS - 1 : 0));
        team_barrier(self);
    }
    run_loop(self, trial);
}

/* Returns how many nodes worked. */
static unsigned execute(struct trial *trial)
{
    for (unsigned node = 0; node < FAKE_NODES; node++)
        trial->ran[node] = 0;
    trial->shared = false;
    team_fork(team_self(), region, trial, FAKE_CPUS, SETTINGS_BIND_FALSE);
    for (unsigned i = 0; i < COUNT; i++)
        assert_int_equal(atomic_exchange(&trial->visits[i], 0), 1);
    return (trial->ran[0] > 0) + (trial->ran[1] > 0) + (trial->ran[2] > 0);
}

/* Disbanding the team drops the leases of the last test. */
static int new_loop(void **state)
{
    static struct trial trial;
    memset(&trial, 0, sizeof trial);
    team_release_workers(team_self());
    loops_so_far++;
    *state = &trial;
    return 0;
}

static bool is_spread(void)
{
    return settings_get()->placement == SETTINGS_PLACEMENT_SPREAD;
}

static void thrashing_falls_back_unless_spread(void **state)
{
    struct trial *trial = *state;
    trial->storm = EVERYWHERE;
    for (int i = 0; i < 8; i++)
        execute(trial);
    for (int i = 0; i < 8; i++)
        assert_int_equal(execute(trial), is_spread() ? FAKE_NODES : 1);
}

static void a_first_transfer_keeps_every_node(void **state)
{
    struct trial *trial = *state;
    trial->storm = AWAY_FROM_HOME;
    execute(trial);
    trial->storm = CALM;
    for (int i = 0; i < 20; i++)
        assert_int_equal(execute(trial), FAKE_NODES);
}

static void a_settled_loop_shares_nothing(void **state)
{
    struct trial *trial = *state;
    int private_runs = 0;
    for (int i = 0; i < 100; i++) {
        assert_int_equal(execute(trial), FAKE_NODES);
        private_runs += !trial->shared;
    }
    assert_in_range(private_runs, 50, 99);
}

static void members_may_name_a_loop_differently(void **state)
{
    struct trial *trial = *state;
    for (int i = 0; i < 100; i++) {
        trial->copied = i % 3 == 0;
        execute(trial);
    }
}

static void a_move_ends_the_leases(void **state)
{
    struct trial *trial = *state;
    for (int i = 0; i < 80; i++) {
        trial->moves = i % 20 == 19;
        execute(trial);
        assert_true(trial->shared || !trial->moves);
    }
}

static atomic_int holds_a_claim;
static atomic_int overtakers;
static _Atomic uint64_t held_loop;

/* With `holds_a_claim`, the first claim of a last chunk stalls until that of a later loop has been made. */
static uint64_t claim(struct job_chunk_counter *counter, uint64_t loop, uint64_t count)
{
    bool is_watched = holds_a_claim && counter != &team_self()->layout->sites[0].shared->chunk_counter;
    if (is_watched && atomic_compare_exchange_strong(&held_loop, &(uint64_t){0}, loop))
        await_count(&overtakers, 1);
    uint64_t first = openpop_cluster_job()->messages.claim(counter, loop, count);
    if (is_watched && loop > held_loop)
        overtakers++;
    return first;
}

/* The other nodes come late, so that they do not claim the chunk in place of the stalled member. */
static void two_short_loops(void *data)
{
    struct trial *trial = data;
    if (job_current->migration.node() != FAKE_NODES - 1)
        await_count(&overtakers, 1);
    for (int round = 0; round < 2; round++) {
        loop_begin(team_self(), FAKE_CPUS, &(struct loop_schedule){.kind = LOOP_RUNTIME});
        for (struct loop_range range; loop_next(team_self(), &range);)
            trial->visits[range.begin]++;
    }
}

static void a_stalled_claim_loses_no_chunk(void **state)
{
    struct trial *trial = *state;
    holds_a_claim = true;
    team_fork(team_self(), two_short_loops, trial, FAKE_CPUS, SETTINGS_BIND_FALSE);
    holds_a_claim = false;
    assert_true(overtakers > 0);
    for (unsigned i = 0; i < FAKE_CPUS; i++)
        assert_int_equal(trial->visits[i], 2);
}

int main(void)
{
    /* A slow link makes the loop too brief for any delay of a thread to count as drift. */
    static struct job span;
    span = *openpop_cluster_job();
    span.metrics.thread_faults = thread_faults;
    span.messages.claim = claim;
    span.fault_cost_ns = 1000000000;
    job_current = &span;
    topo_startup();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(thrashing_falls_back_unless_spread, new_loop),
        cmocka_unit_test_setup(a_first_transfer_keeps_every_node, new_loop),
        cmocka_unit_test_setup(a_settled_loop_shares_nothing, new_loop),
        cmocka_unit_test_setup(members_may_name_a_loop_differently, new_loop),
        cmocka_unit_test_setup(a_move_ends_the_leases, new_loop),
        cmocka_unit_test_setup(a_stalled_claim_loses_no_chunk, new_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
