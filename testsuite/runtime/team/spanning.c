/* Teams on several nodes, against a fake job. cmocka's assertions are for the main thread; members use CHECK.
 */
#include <pthread.h>
#include <string.h>

#include "runtime/loop/loop.h"
#include "runtime/loop/record.h"
#include "runtime/loop/single.h"
#include "runtime/settings/settings.h"
#include "runtime/task/spawn.h"
#include "runtime/task/wait.h"
#include "runtime/team/barrier.h"
#include "runtime/team/binding.h"
#include "runtime/team/reduce.h"
#include "runtime/team/region.h"
#include "support/await.h"
#include "support/check.h"
#include "support/fake_job.h"
#include "support/unit.h"

enum {
    MAX_THREADS = 40,
    ROUNDS = 30,
    COUNT = 20000
};

static unsigned nodes[MAX_THREADS];

static void fork_team(team_function *function, void *data, unsigned size)
{
    team_fork(team_self(), function, data, size, SETTINGS_BIND_FALSE);
}

static void note_node(void *unused)
{
    (void)unused;
    struct team_thread *self = team_self();
    nodes[self->number] = job_current->migration.node();
    CHECK_EQUAL(job_current->migration.node(), topo_domains()->items[team_domain(self)].node);
}

static void a_team_fills_the_nodes_in_order(void **state)
{
    (void)state;
    static const unsigned wanted[FAKE_CPUS] = {0, 0, 0, 1, 1, 1, 1, 1, 2, 2};
    fork_team(note_node, NULL, FAKE_CPUS);
    assert_memory_equal(nodes, wanted, sizeof wanted);
}

static void pass_barriers(void *rounds)
{
    static int reached[MAX_THREADS];
    struct team_thread *self = team_self();
    for (int round = 0; round < *(int *)rounds; round += 2) {
        reached[self->number] = round + 1;
        team_barrier(self);
        for (unsigned i = 0; i < self->size; i++)
            CHECK_EQUAL(reached[i], round + 1);
        team_barrier(self);
    }
}

static void messages_do_not_grow_with_threads(void **state)
{
    (void)state;
    for (unsigned size = FAKE_NODES; size <= MAX_THREADS; size += size + 1) {
        fork_team(note_node, NULL, size);
        for (int rounds = 0; rounds <= ROUNDS; rounds += ROUNDS) {
            fake_counts.posts = 0;
            fake_counts.variables = 0;
            fake_counts.phases = 0;
            fork_team(pass_barriers, &rounds, size);
            assert_int_equal(fake_counts.posts, (FAKE_NODES - 1) * (2 + 2 * rounds));
            assert_int_equal(fake_counts.variables, 1);
            assert_int_equal(fake_counts.phases, size * (1 + rounds) + 1);
        }
    }
}

static _Atomic int runs[COUNT];
static _Atomic int runs_by_node[FAKE_NODES];

static void check_runs(int count, int times)
{
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(atomic_exchange(&runs[i], 0), i < count ? times : 0);
}

static void share_loop(struct team_thread *self, unsigned kind, uint64_t count, uint64_t chunk)
{
    loop_of(self)->first = 0;
    loop_of(self)->stride = 1;
    loop_begin(self, count, &(struct loop_schedule){.kind = kind, .chunk = chunk});
    for (struct loop_range range; loop_next(self, &range);)
        for (uint64_t i = range.begin; i < range.end; i++)
            runs[loop_of(self)->first + i]++;
}

static void run_ahead(void *unused)
{
    (void)unused;
    struct team_thread *self = team_self();
    for (unsigned round = 0; round < ROUNDS; round++) {
        share_loop(self, round % 3 ? SETTINGS_DYNAMIC : SETTINGS_GUIDED, COUNT, 1 + round % 7 * round);
        if (loop_single(self))
            runs_by_node[job_current->migration.node()]++;
    }
}

static void loops_and_singles_need_no_barrier(void **state)
{
    (void)state;
    fork_team(run_ahead, NULL, 17);
    check_runs(COUNT, ROUNDS);
    assert_int_equal(runs_by_node[0] + runs_by_node[1] + runs_by_node[2], ROUNDS);
}

/* The origin's threads come when all is done. */
static void leave_loop_to_others(void *unused)
{
    (void)unused;
    struct team_thread *self = team_self();
    if (job_current->migration.node() == 0)
        team_barrier(self);
    share_loop(self, SETTINGS_DYNAMIC, COUNT, 1);
    if (job_current->migration.node() != 0)
        team_barrier(self);
}

/* Once the loop has passed its trial, which a busy machine may delay. */
static void other_nodes_claim_in_batches(void **state)
{
    (void)state;
    do {
        fake_counts.claims = 0;
        fork_team(leave_loop_to_others, NULL, FAKE_CPUS);
        check_runs(COUNT, 1);
    } while (fake_counts.claims > COUNT / 10);
    assert_int_not_equal(fake_counts.claims, 0);
}

static _Atomic int finished, stalled;

static void begin_dynamic_loop(struct team_thread *self)
{
    loop_of(self)->first = 0;
    loop_of(self)->stride = 1;
    loop_begin(self, COUNT, &(struct loop_schedule){.kind = SETTINGS_DYNAMIC, .chunk = 1});
}

/* One thread of node 1 fetches the node's first batch, and then waits for all other chunks. The other nodes
 * come after that, and the rest of node 1 when all is done. */
static void stall_in_first_chunk(void *stalls)
{
    struct team_thread *self = team_self();
    bool is_first = stalls && self->number == 4;
    if (stalls && !is_first)
        await_count(job_current->migration.node() == 1 ? &finished : &stalled,
                    job_current->migration.node() == 1 ? COUNT : 1);
    begin_dynamic_loop(self);
    for (struct loop_range range; loop_next(self, &range); finished++) {
        if (is_first && !atomic_exchange(&stalled, 1))
            await_count(&finished, COUNT - 1);
        runs[loop_of(self)->first + range.begin]++;
    }
    if (self->number == 0 && !stalls)
        stalled = !loop_of(self)->record->has_passed;
}

/* One thread of node 1 runs half of the loop alone, and is forced home in its first chunk. It must skip none,
 * since a chunk may wait for an earlier one. */
static void go_home_in_first_chunk(void *goes)
{
    struct team_thread *self = team_self();
    unsigned node = job_current->migration.node();
    if (goes && self->number != 4)
        await_count(&finished, COUNT / 2);
    begin_dynamic_loop(self);
    for (struct loop_range range; loop_next(self, &range); finished++) {
        if (goes && finished < COUNT / 2) {
            CHECK_EQUAL(range.begin, finished);
            /* The fake job does not bring it back when it touches its node's memory. */
            job_current->migration.move(finished + 1 < COUNT / 2 ? 0 : node);
        }
        runs[loop_of(self)->first + range.begin]++;
    }
    if (self->number == 0 && !goes)
        stalled = !loop_of(self)->record->has_passed;
}

/* Runs the region without an argument until its loop has passed the trial, and then with one. */
static void run_after_trial(team_function *region)
{
    do {
        fork_team(region, NULL, FAKE_CPUS);
        check_runs(COUNT, 1);
    } while (stalled);
    finished = 0;
    fork_team(region, runs, FAKE_CPUS);
    check_runs(COUNT, 1);
}

static void other_nodes_take_what_a_stalled_node_has_fetched(void **state)
{
    (void)state;
    run_after_trial(stall_in_first_chunk);
}

static void a_thread_that_is_forced_home_leaves_no_chunk_behind(void **state)
{
    (void)state;
    run_after_trial(go_home_in_first_chunk);
}

static void meet_singles(void *unused)
{
    (void)unused;
    struct team_thread *self = team_self();
    for (unsigned round = 0; round < ROUNDS; round++) {
        runs[0] += loop_single(self);
        team_barrier(self);
    }
}

static void at_most_one_thread_of_a_node_asks_for_a_single(void **state)
{
    (void)state;
    fake_counts.claims = 0;
    fork_team(meet_singles, NULL, FAKE_CPUS);
    check_runs(1, ROUNDS);
    assert_in_range(fake_counts.claims, 0, (FAKE_NODES - 1) * ROUNDS);
}

static void count_task(void *unused)
{
    (void)unused;
    runs[0]++;
}

static void note_task(void *unused)
{
    (void)unused;
    runs_by_node[job_current->migration.node()]++;
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* The fake job fails a thread that wakes another node's sleepers without a post. */
static void make_tasks_until_all_help(void *maker)
{
    struct team_thread *self = team_self();
    if (self->number != *(unsigned *)maker)
        return;
    while (!runs_by_node[0] || !runs_by_node[1] || !runs_by_node[2]) {
        for (unsigned i = 0; i < 40; i++) {
            struct task_dependence chain = {&runs[i % 20], TASK_OUT};
            task_spawn(self->tasks, note_task, NULL, 0, 1, 0, &(struct task_dependences){&chain, 1});
        }
        task_wait(self->tasks);
    }
}

static void idle_nodes_take_tasks(void **state)
{
    (void)state;
    for (unsigned maker = 0; maker < FAKE_CPUS; maker++) {
        for (unsigned node = 0; node < FAKE_NODES; node++)
            runs_by_node[node] = 0;
        fork_team(make_tasks_until_all_help, &maker, FAKE_CPUS);
        assert_int_equal((runs_by_node[0] + runs_by_node[1] + runs_by_node[2]) % 40, 0);
    }
}

static void add(void *into, void *from)
{
    *(unsigned *)into += *(unsigned *)from;
}

static _Atomic unsigned totals[3];

static void reduce(void *unused)
{
    (void)unused;
    struct team_thread *self = team_self();
    for (unsigned round = 0; round < 3; round++) {
        unsigned sum = self->number + round;
        bool precedes_barrier = round == 1;
        if (team_reduce(self, &sum, add, precedes_barrier))
            totals[round] += sum;
        if (precedes_barrier)
            team_barrier(self);
    }
}

static void reductions_do_not_mix(void **state)
{
    (void)state;
    for (unsigned size = 1; size < MAX_THREADS; size *= 2) {
        fork_team(reduce, NULL, size);
        for (unsigned round = 0; round < 3; round++)
            assert_int_equal(atomic_exchange(&totals[round], 0), size * (size - 1) / 2 + size * round);
    }
}

static void wander(void *unused)
{
    struct team_thread *self = team_self();
    uint64_t seed = self->number;
    unsigned domain = team_domain(self);
    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned wanted = unit_random(&seed) % FAKE_DOMAINS;
        if (unit_random(&seed) % 3 == 0) {
            bool allowed = self->number != 0 || topo_domains()->items[wanted].node == 0;
            CHECK_EQUAL(team_request_domain(self, wanted), allowed);
            domain = allowed ? wanted : domain;
        }
        team_barrier(self);
        CHECK_EQUAL(team_domain(self), domain);
        note_node(unused);
        share_loop(self, SETTINGS_DYNAMIC, 1, 1);
        if (loop_single(self))
            runs[0]++;
        task_submit(self->tasks, task_create(self->tasks, count_task, 0, 1, 0), NULL);
        reduce(unused);
    }
}

static void threads_move_at_barriers_and_stay(void **state)
{
    (void)state;
    for (unsigned size = 2; size < 20; size += 5) {
        fork_team(wander, NULL, size);
        check_runs(1, ROUNDS * (int)(2 + size));
        unsigned before[MAX_THREADS];
        memcpy(before, nodes, sizeof before);
        fork_team(note_node, NULL, size);
        assert_memory_equal(nodes, before, sizeof before);
    }
}

static void ask_for_last_node(void *unused)
{
    (void)unused;
    CHECK(!team_request_domain(team_self(), FAKE_DOMAINS));
    CHECK_EQUAL(team_request_domain(team_self(), FAKE_DOMAINS - 1), team_self()->number != 0);
}

static void threads_move_between_regions(void **state)
{
    (void)state;
    fork_team(ask_for_last_node, NULL, 4);
    fork_team(note_node, NULL, 4);
    assert_memory_equal(nodes, ((unsigned[]){0, 2, 2, 2}), 4 * sizeof *nodes);

    for (unsigned number = 1; number < 4; number++)
        assert_true(team_request_binding(team_self()->child->members[0], number, 0));
    fork_team(note_node, NULL, 4);
    assert_memory_equal(nodes, ((unsigned[]){0, 0, 0, 0}), 4 * sizeof *nodes);
    fake_counts.posts = 0;
    fork_team(pass_barriers, &(int){2}, 4);
    assert_int_equal(fake_counts.posts, 0);
}

static void stay_on(void *node)
{
    CHECK_EQUAL(job_current->migration.node(), *(unsigned *)node);
    CHECK(!team_request_domain(team_self(), *(unsigned *)node == 0 ? FAKE_DOMAINS - 1 : 0));
    team_barrier(team_self());
    runs[0]++;
}

static void *fork_at_home(void *unused)
{
    fork_team(stay_on, &(unsigned){job_current->migration.node()}, 6);
    return unused;
}

static void nest(void *unused)
{
    team_icvs(team_self())->max_active_levels = 2;
    fork_at_home(unused);
}

static void other_teams_stay_on_their_node(void **state)
{
    (void)state;
    fork_team(nest, NULL, 5);
    check_runs(1, 5 * 6);

    long local_blocks = 0;
    for (int round = 0; round < 3; round++) {
        local_blocks = fake_counts.local_blocks;
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, fork_at_home, NULL), 0);
        assert_int_equal(pthread_join(thread, NULL), 0);
    }
    check_runs(1, 3 * 6);
    assert_int_equal(fake_counts.local_blocks, local_blocks);
}

static void check_fresh_page(void *argument)
{
    uintptr_t page = job_current->page_size;
    CHECK((uintptr_t)__builtin_frame_address(0) / page != (uintptr_t)argument / page);
}

static void the_primary_leaves_the_arguments_page(void **state)
{
    (void)state;
    fork_team(check_fresh_page, __builtin_frame_address(0), 3);
    /* A tail call would give up that frame, which real arguments keep alive. */
    __asm__ volatile("");
}

static void the_origin_can_keep_everyone(void **state)
{
    (void)state;
    fork_team(stay_on, &(unsigned){0}, FAKE_CPUS);
    check_runs(1, FAKE_CPUS);
    assert_int_equal(fake_counts.posts, 0);
}

int main(void)
{
    job_find();
    topo_startup();
    if (settings_get()->placement == SETTINGS_PLACEMENT_ORIGIN) {
        const struct CMUnitTest at_home[] = {cmocka_unit_test(the_origin_can_keep_everyone)};
        return cmocka_run_group_tests(at_home, NULL, NULL);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_team_fills_the_nodes_in_order),
        cmocka_unit_test(messages_do_not_grow_with_threads),
        cmocka_unit_test(loops_and_singles_need_no_barrier),
        cmocka_unit_test(other_nodes_claim_in_batches),
        cmocka_unit_test(other_nodes_take_what_a_stalled_node_has_fetched),
        cmocka_unit_test(a_thread_that_is_forced_home_leaves_no_chunk_behind),
        cmocka_unit_test(at_most_one_thread_of_a_node_asks_for_a_single),
        cmocka_unit_test(idle_nodes_take_tasks),
        cmocka_unit_test(reductions_do_not_mix),
        cmocka_unit_test(threads_move_at_barriers_and_stay),
        cmocka_unit_test(threads_move_between_regions),
        cmocka_unit_test(the_primary_leaves_the_arguments_page),
        cmocka_unit_test(other_teams_stay_on_their_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
