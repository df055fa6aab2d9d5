#include "node/transport/activity.h"

#include "common/arch/context.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"

static struct freestanding_lock lock;
static int cpus, working, serving;
static uint64_t opened_ns, opened_cycles, counted_until, work_cycles, busy_cycles;

void transport_activity_open(unsigned cpu_count)
{
    cpus = (int)cpu_count;
    opened_ns = arch_now_ns();
    opened_cycles = counted_until = arch_cycle_count();
}

/* Lock held. The count may seem to go back, because two CPUs' counters may differ a little. */
static void catch_up(void)
{
    uint64_t now = arch_cycle_count();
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
    freestanding_lock(&lock);
    catch_up();
    working += more_working;
    serving += more_serving;
    freestanding_unlock(&lock);
}

void transport_activity_count_working(int change)
{
    count(change, 0);
}

void transport_activity_count_serving(int change)
{
    count(0, change);
}

void transport_activity_read(struct job_activity *activity)
{
    freestanding_lock(&lock);
    catch_up();
    uint64_t ns_per_cycle = freestanding_ratio(arch_now_ns() - opened_ns, counted_until - opened_cycles);
    activity->work_ns = freestanding_scale(work_cycles, ns_per_cycle);
    activity->busy_ns = freestanding_scale(busy_cycles, ns_per_cycle);
    freestanding_unlock(&lock);
}
