/* The model of a cluster, with threads that exist only in it. */
#include "common/model/model.h"

#include <stdlib.h>

#include "support/unit.h"

#define LATENCY 5000
#define INTERRUPT 700

static struct model *model;

/* A byte takes a nanosecond. */
static void open_model(unsigned nodes, unsigned cores)
{
    free(model);
    model = calloc(1, sizeof *model);
    assert_non_null(model);
    model->cluster = (struct model_cluster){.nodes = nodes,
                                            .cores = cores,
                                            .latency_ns = LATENCY,
                                            .bytes_per_second = 1000000000,
                                            .interrupt_ns = INTERRUPT};
    model_open(model, 1);
    for (unsigned node = 0; node < nodes; node++)
        model_admit(model, &model->threads[1 + node]);
}

static struct model_thread *service_of(unsigned node)
{
    return &model->threads[1 + node];
}

static struct model_thread *new_thread(unsigned node)
{
    struct model_thread *thread = model_add_thread(model, node);
    model_admit(model, thread);
    return thread;
}

/* It must be that thread's turn next. */
static void run(struct model_thread *thread, enum model_part part, uint64_t ns)
{
    assert_ptr_equal(model_begin_turn(model), thread);
    model_charge(model, thread, part, ns);
}

static uint64_t take_arrival(unsigned node, unsigned from, uint32_t bytes)
{
    struct model_event event;
    run(service_of(node), MODEL_PROTOCOL, 0);
    assert_true(model_take_event(model, service_of(node), &event));
    assert_int_equal(event.peer, from);
    assert_int_equal(event.bytes, bytes);
    model_end_turn(model, MODEL_WAITING);
    return service_of(node)->path.ns;
}

static void a_round_trip_is_on_the_waiters_path(void **state)
{
    (void)state;
    open_model(2, 1);
    struct model_thread *thread = new_thread(1);
    struct model_event event;
    run(thread, MODEL_WORK, 300);
    assert_true(model_send(model, &thread->path, 1, 64, service_of(0)));
    thread->word = 1;
    model_end_turn(model, MODEL_WAITING);

    run(service_of(0), MODEL_PROTOCOL, 20);
    assert_true(model_take_event(model, service_of(0), &event));
    assert_true(model_send(model, &service_of(0)->path, 0, 4096, service_of(1)));
    model_end_turn(model, MODEL_WAITING);

    run(service_of(1), MODEL_PROTOCOL, 30);
    assert_true(model_take_event(model, service_of(1), &event));
    model_wake(model, &service_of(1)->path, 1, 2, 1);
    assert_int_equal(thread->state, MODEL_WAITING);
    model_wake(model, &service_of(1)->path, 1, 1, 1);
    model_end_turn(model, MODEL_WAITING);

    run(thread, MODEL_WORK, 0);
    uint64_t parts[MODEL_PARTS] = {[MODEL_WORK] = 300,
                                   [MODEL_PROTOCOL] = 50,
                                   [MODEL_LATENCY] = LATENCY + LATENCY,
                                   [MODEL_BANDWIDTH] = 4160};
    assert_memory_equal(thread->path.parts, parts, sizeof parts);
    assert_int_equal(thread->path.ns, 300 + 50 + 2 * LATENCY + 4160);
}

static void messages_queue_at_both_ends(void **state)
{
    (void)state;
    open_model(4, 1);
    struct model_path start = {0};
    model_send(model, &start, 0, 1000, service_of(1));
    model_send(model, &start, 0, 2000, service_of(2));
    model_send(model, &start, 3, 1500, service_of(1));
    assert_int_equal(take_arrival(1, 0, 1000), LATENCY + 1000);
    assert_int_equal(take_arrival(1, 3, 1500), LATENCY + 2500);
    assert_int_equal(take_arrival(2, 0, 2000), LATENCY + 3000);
    assert_null(model_begin_turn(model));
}

static void an_idle_link_passes_a_burst_at_once(void **state)
{
    (void)state;
    open_model(3, 1);
    model->cluster.burst_bytes = 3000;
    struct model_path later = {.ns = 100000};
    model_send(model, &later, 0, 2000, service_of(1));
    model_send(model, &later, 0, 2000, service_of(2));
    assert_int_equal(take_arrival(1, 0, 2000), 100000 + LATENCY);
    assert_int_equal(take_arrival(2, 0, 2000), 100000 + LATENCY + 1000);
}

static void a_message_overtakes_a_later_alarm(void **state)
{
    (void)state;
    open_model(2, 1);
    struct model_path start = {0};
    struct model_event event;
    model_defer(model, service_of(0), (struct model_event){.kind = MODEL_ALARM}, 100000);
    model_send(model, &start, 1, 8, service_of(0));
    assert_int_equal(take_arrival(0, 1, 8), LATENCY + 8);
    run(service_of(0), MODEL_PROTOCOL, 0);
    assert_true(model_take_event(model, service_of(0), &event));
    assert_int_equal(event.kind, MODEL_ALARM);
    assert_int_equal(service_of(0)->path.ns, 100000);
    assert_false(model_take_event(model, service_of(0), &event));
}

/* Returns the clock of a thread that has run ahead of a message, once that is served. */
static uint64_t clock_after_serving(unsigned cores)
{
    open_model(2, cores);
    struct model_thread *thread = new_thread(0);
    struct model_event event;
    run(thread, MODEL_WORK, 50000);
    model_end_turn(model, MODEL_READY);
    model_send(model, &(struct model_path){0}, 1, 8, service_of(0));
    run(service_of(0), MODEL_PROTOCOL, 1000);
    assert_true(model_take_event(model, service_of(0), &event));
    assert_true(service_of(0)->path.ns < 10000);
    model_end_turn(model, MODEL_WAITING);
    run(thread, MODEL_WORK, 0);
    assert_int_equal(thread->path.parts[MODEL_WORK], 50000);
    return thread->path.ns;
}

static void serving_delays_a_thread_unless_a_core_is_free(void **state)
{
    (void)state;
    assert_int_equal(clock_after_serving(1), 50000 + MODEL_PREEMPTION_INTERRUPTS * INTERRUPT + 1000);
    assert_int_equal(clock_after_serving(2), 50000);
}

/* Four threads of one node work for 100 turns of 1,000 ns each. */
static struct model_region run_region(unsigned cores)
{
    open_model(1, cores);
    unsigned turns[6] = {0};
    for (unsigned i = 0; i < 4; i++)
        new_thread(0);
    struct model_region *region = model_enter_region(model, &model->present, 0x1234);
    for (struct model_thread *thread; (thread = model_begin_turn(model));) {
        model_charge(model, thread, MODEL_WORK, 1000);
        model_end_turn(model, ++turns[model->turn] < 100 ? MODEL_READY : MODEL_WAITING);
    }
    assert_ptr_equal(model_enter_region(model, &model->present, 0), &model->regions[0]);
    assert_int_equal(region->work_ns, 400000);
    return *region;
}

static void threads_share_the_cores(void **state)
{
    (void)state;
    for (unsigned cores = 1; cores <= 8; cores *= 2) {
        struct model_region region = run_region(cores);
        uint64_t ns = 400000 / (cores < 4 ? cores : 4);
        assert_in_range(region.parts[MODEL_WORK], ns, ns + 1000);
        assert_in_range(region.one_node_ns, ns, ns + 1000);
    }
}

static void slack_ends_at_an_arrival_and_grows_with_time_alone(void **state)
{
    (void)state;
    open_model(2, 1);
    struct model_thread *thread = new_thread(0);
    run(thread, MODEL_WORK, 0);
    assert_int_equal(model_slack(model), MODEL_USUAL_SLACK_NS);
    new_thread(1);
    assert_int_equal(model_slack(model), MODEL_LEAST_SLACK_NS);
    model_charge(model, thread, MODEL_WORK, 300000);
    assert_int_equal(model_slack(model), 600000);
    model_defer(model, service_of(0), (struct model_event){.kind = MODEL_ALARM}, 400000);
    assert_int_equal(model_slack(model), 100000);

    open_model(1, 1);
    run(new_thread(0), MODEL_WORK, 1000000000);
    assert_int_equal(model_slack(model), MODEL_MOST_SLACK_NS);
}

static void idle_time_counts_when_a_thread_returns(void **state)
{
    (void)state;
    open_model(1, 1);
    struct model_thread *thread = new_thread(0);
    run(thread, MODEL_WORK, 100);
    model_end_turn(model, MODEL_OUTSIDE);
    model->idle_ns = 9000;
    assert_int_equal(model->present.ns, 100);
    model_admit(model, thread);
    assert_int_equal(thread->path.ns, 9100);
    assert_int_equal(thread->path.parts[MODEL_BLOCKED], 9000);
}

static void the_last_region_stands_for_the_rest(void **state)
{
    (void)state;
    open_model(1, 1);
    for (uint64_t code = 1; code <= MODEL_MAX_REGIONS + 9; code++)
        model_enter_region(model, &model->present, code);
    assert_int_equal(model_enter_region(model, &model->present, 7)->calls, 2);
    assert_int_equal(model->region_count, MODEL_MAX_REGIONS - 1);
    assert_int_equal(model->regions[MODEL_MAX_REGIONS - 1].calls, 11);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_round_trip_is_on_the_waiters_path),
        cmocka_unit_test(messages_queue_at_both_ends),
        cmocka_unit_test(an_idle_link_passes_a_burst_at_once),
        cmocka_unit_test(a_message_overtakes_a_later_alarm),
        cmocka_unit_test(serving_delays_a_thread_unless_a_core_is_free),
        cmocka_unit_test(threads_share_the_cores),
        cmocka_unit_test(slack_ends_at_an_arrival_and_grows_with_time_alone),
        cmocka_unit_test(idle_time_counts_when_a_thread_returns),
        cmocka_unit_test(the_last_region_stands_for_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
