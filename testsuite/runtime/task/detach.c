/* Detached tasks, fulfilled from everywhere. Any team size. With an argument, passes a bad handle. */
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "support/check.h"

void omp_fulfill_event_(omp_event_handle_t event);

struct request {
    pthread_t thread;
    omp_event_handle_t event;
    useconds_t delay;
    int answer;
};

static void *answer(void *argument)
{
    struct request *request = argument;
    usleep(request->delay);
    request->answer = 42;
    omp_fulfill_event(request->event);
    return NULL;
}

static void send_request(struct request *request, omp_event_handle_t event)
{
    request->event = event;
    CHECK_EQUAL(pthread_create(&request->thread, NULL, answer, request), 0);
}

static void a_foreign_thread_releases_successors(useconds_t delay)
{
    struct request request = {.delay = delay};
    int seen = 0;
#pragma omp parallel
#pragma omp masked
    {
        omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : request)
        send_request(&request, event);
#pragma omp task depend(in : request)
        seen = request.answer;
    }
    CHECK_EQUAL(seen, 42);
    pthread_join(request.thread, NULL);
}

static void an_undeferred_task_holds_up_its_parent(int deferrable)
{
    struct request request = {.delay = 4000};
    omp_event_handle_t event = 0;
#pragma omp task detach(event) shared(request) if (deferrable)
    send_request(&request, event);
#ifdef __clang__ /* its programs go on before the event */
#pragma omp taskwait
#endif
    CHECK_EQUAL(request.answer, 42);
    pthread_join(request.thread, NULL);
}

static void read_in_task(int *value, int *seen, int deferrable)
{
#pragma omp task depend(in : value[0]) if (deferrable)
    *seen = *value;
}

static void successors_wait_for_the_event(int deferrable, int successor_is_deferrable)
{
    struct request request = {.delay = 3000};
    int seen = 0;
    omp_event_handle_t event = 0;
#pragma omp task detach(event) shared(request) depend(out : request.answer) if (deferrable)
    send_request(&request, event);
    read_in_task(&request.answer, &seen, successor_is_deferrable);
#pragma omp taskwait
    CHECK_EQUAL(seen, 42);
    pthread_join(request.thread, NULL);
}

/* libgomp's undeferred tasks wait for their events, so GCC's programs cannot do this. */
static void the_parent_fulfills_later(int deferrable)
{
#ifdef __clang__
    int value = 0, seen = 0;
    omp_event_handle_t event = 0;
#pragma omp task detach(event) shared(value) depend(out : value) if (deferrable)
    value = 1;
    read_in_task(&value, &seen, 1);
    CHECK_EQUAL(seen, 0);
    omp_fulfill_event(event);
    if (omp_get_level() > 0) {
#pragma omp taskwait
    }
    CHECK_EQUAL(seen, 1);
#else
    (void)deferrable;
#endif
}

static void dependences_hold(void)
{
    for (int deferrable = 0; deferrable < 2; deferrable++) {
        successors_wait_for_the_event(deferrable, 0);
        successors_wait_for_the_event(deferrable, 1);
        the_parent_fulfills_later(deferrable);
    }
}

static void dependences_hold_in_every_context(void)
{
    dependences_hold();
#pragma omp task final(1)
    dependences_hold();
#pragma omp parallel
#pragma omp single
    {
        dependences_hold();
#pragma omp task final(1)
        dependences_hold();
#pragma omp task if (0)
        dependences_hold();
    }
}

/* More tasks than any limit hang on an event that their creator fulfills only afterwards. */
static void the_creator_is_never_blocked(void)
{
    int count = 0;
#pragma omp parallel
#pragma omp single
    {
        omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : count)
        count = 1;
        for (int i = 1; i < 10000; i++) {
#pragma omp task depend(inout : count)
            CHECK_EQUAL(count++, i);
        }
        omp_fulfill_event_(event);
    }
    CHECK_EQUAL(count, 10000);
}

static void bodies_and_children_fulfill(void)
{
    atomic_int ran = 0;
#pragma omp parallel
#pragma omp single
    {
        for (int i = 0; i < 5000; i++) {
            omp_event_handle_t event = 0;
#pragma omp task detach(event)
#pragma omp task if (i % 2)
            {
                ran++;
                omp_fulfill_event(event);
            }
        }
#pragma omp taskwait
        CHECK_EQUAL(ran, 5000);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        omp_fulfill_event(0);
    a_foreign_thread_releases_successors(10000);
    for (int i = 0; i < 30; i++)
        a_foreign_thread_releases_successors(0);
    an_undeferred_task_holds_up_its_parent(1);
#pragma omp parallel
    an_undeferred_task_holds_up_its_parent(0);
    dependences_hold_in_every_context();
    the_creator_is_never_blocked();
    bodies_and_children_fulfill();
    return 0;
}
