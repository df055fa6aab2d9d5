#include "net/activity.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "os/context.h"

static struct base_bare_lock lock;
static int cpus, working, serving;
static uint64_t opened_ns, opened_cycles, counted_until, work_cycles, busy_cycles;

void net_activity_open(unsigned cpu_count)
{
    cpus = (int)cpu_count;
    opened_ns = os_raw_now();
    opened_cycles = counted_until = os_cycle_count();
}

/* With the lock. Two CPUs' counts may differ a little. */
static void catch_up(void)
{
    uint64_t now = os_cycle_count();
    if (now <= counted_until)
        return;
    uint64_t passed = now - counted_until;
    int running = BASE_MIN(working, cpus - serving);
    if (running > 0) {
        work_cycles += passed * (uint64_t)running;
        busy_cycles += passed;
    }
    counted_until = now;
}

static void count(int more_working, int more_serving)
{
    base_bare_lock(&lock);
    catch_up();
    working += more_working;
    serving += more_serving;
    base_bare_unlock(&lock);
}

void net_activity_count_working(int change)
{
    count(change, 0);
}

void net_activity_count_serving(int change)
{
    count(0, change);
}

void net_activity_read(struct span_activity *activity)
{
    base_bare_lock(&lock);
    catch_up();
    double ns_per_cycle = (double)(os_raw_now() - opened_ns) / (double)(counted_until - opened_cycles + 1);
    activity->work_ns = (uint64_t)((double)work_cycles * ns_per_cycle);
    activity->busy_ns = (uint64_t)((double)busy_cycles * ns_per_cycle);
    base_bare_unlock(&lock);
}
