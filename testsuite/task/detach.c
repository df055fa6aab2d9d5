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

/* More tasks than any limit hang on an event that their maker fulfills only afterwards. */
static void the_maker_is_never_blocked(void)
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
    the_maker_is_never_blocked();
    bodies_and_children_fulfill();
    return 0;
}
