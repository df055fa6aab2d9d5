#include "node/transport/activity.h"

#include "common/arch/context.h"
#include "common/arch/cpu.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"

struct cycles {
    uint64_t work, busy, serving;
};

static struct stripe {
    _Alignas(ARCH_CACHE_LINE) struct freestanding_lock lock;
    int working, serving;
    uint64_t counted_until;
    struct cycles unread;
} stripes[JOB_MAX_SHARDS];
static unsigned stripe_count;
static int cpus;
static uint64_t opened_ns, opened_cycles;
/* Under the progress lock. */
static uint64_t read_until, work_cycles, busy_cycles;

void transport_activity_open(unsigned cpu_count, unsigned channel_count)
{
    cpus = (int)BASE_MAX(cpu_count, 1);
    stripe_count = channel_count;
    opened_ns = arch_now_ns();
    opened_cycles = read_until = arch_cycle_count();
    for (unsigned i = 0; i < stripe_count; i++)
        stripes[i].counted_until = opened_cycles;
}

/* Lock held. The count may seem to go back, because two CPUs' counters may differ a little. */
static void catch_up(struct stripe *stripe)
{
    uint64_t now = arch_cycle_count();
    if (now <= stripe->counted_until)
        return;
    uint64_t passed = now - stripe->counted_until;
    int running = BASE_MIN(stripe->working, cpus - stripe->serving);
    if (running > 0) {
        stripe->unread.work += passed * (uint64_t)running;
        stripe->unread.busy += passed;
    }
    stripe->unread.serving += passed * (uint64_t)stripe->serving;
    stripe->counted_until = now;
}

static void count(struct stripe *stripe, int more_working, int more_serving)
{
    freestanding_lock(&stripe->lock);
    catch_up(stripe);
    stripe->working += more_working;
    stripe->serving += more_serving;
    freestanding_unlock(&stripe->lock);
}

void transport_activity_count_working(unsigned slot, int change)
{
    count(&stripes[slot % stripe_count], change, 0);
}

void transport_activity_count_serving(unsigned channel, int change)
{
    count(&stripes[channel], 0, change);
}

/* One stripe is exact. Several share the CPUs, and are taken to have been busy at the same times. */
void transport_activity_read(struct job_activity *activity)
{
    struct cycles all = {0};
    uint64_t now = read_until;
    for (struct stripe *stripe = stripes; stripe < stripes + stripe_count; stripe++) {
        freestanding_lock(&stripe->lock);
        catch_up(stripe);
        all.work += stripe->unread.work;
        all.busy = BASE_MAX(all.busy, stripe->unread.busy);
        all.serving += stripe->unread.serving;
        stripe->unread = (struct cycles){0};
        now = BASE_MAX(now, stripe->counted_until);
        freestanding_unlock(&stripe->lock);
    }
    uint64_t capacity = (now - read_until) * (uint64_t)cpus;
    uint64_t work = BASE_MIN(all.work, capacity - BASE_MIN(capacity, all.serving));
    work_cycles += work;
    busy_cycles += BASE_MIN(BASE_MAX(all.busy, work / (uint64_t)cpus), work);
    read_until = now;
    uint64_t ns_per_cycle = freestanding_ratio(arch_now_ns() - opened_ns, now - opened_cycles);
    activity->work_ns = freestanding_scale(work_cycles, ns_per_cycle);
    activity->busy_ns = freestanding_scale(busy_cycles, ns_per_cycle);
}
