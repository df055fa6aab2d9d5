#include "cluster/watch.h"

#include "base/compiler.h"
#include "cluster/snare.h"
#include "cluster/thread.h"
#include "net/hub.h"
#include "os/registers.h"

#include <string.h>

/* The kernel looks at CPU timers at its own tick, which may be rarer. */
#define TICK_NS 2000000
#define EAGER_NS 50000000

/* In the signal's value. */
enum {
    TICK = 0x0b0b7101,
    GLANCE
};

/* Under the hub's lock. */
static struct span_summons standing[SPAN_MAX_NODES];

/* Spares each tick the lock. Relaxed: a later tick finds what this one misses. */
static _Atomic bool any_stands;

/* Lock held. */
static void take_summonses(const void *summonses)
{
    memcpy(standing, summonses, sizeof standing);
    bool any = false;
    for (unsigned node = 0; node < net_node_count; node++)
        any |= standing[node].first < standing[node].end;
    atomic_store_explicit(&any_stands, any, memory_order_relaxed);
}

static bool may_be_summoned(void)
{
    return atomic_load_explicit(&any_stands, memory_order_relaxed);
}

static void on_summon(const struct net_message *message)
{
    take_summonses(message->body);
}

void cluster_watch_open(void)
{
    net_hub_handle(NET_SUMMON, sizeof standing, on_summon);
}

void cluster_watch_summon(const struct span_summons *summonses)
{
    struct span_summons given[SPAN_MAX_NODES] = {0};
    if (summonses)
        memcpy(given, summonses, net_node_count * sizeof *given);
    net_hub_lock();
    take_summonses(given);
    for (unsigned node = 0; node < net_node_count; node++)
        if (node != net_node)
            net_link_send(node, NET_SUMMON, given, sizeof given, NULL, 0);
    net_hub_unlock();
}

/* Lock held. */
static bool is_summoned_to(const struct cluster_thread *thread, unsigned node)
{
    unsigned number = thread->enlisted - 1;
    return number >= standing[node].first && number < standing[node].end;
}

unsigned cluster_watch_summons(struct cluster_thread *thread)
{
    unsigned found = net_node;
    if (!thread->watch.ticked)
        return found;
    thread->watch.ticked = false;
    if (!may_be_summoned())
        return found;
    net_hub_lock();
    for (unsigned node = 0; node < net_node_count; node++)
        if (is_summoned_to(thread, node))
            found = thread->seat = node;
    if (found != net_node)
        dsm_note_move();
    net_hub_unlock();
    return found;
}

/* A thread that does little but make system calls is seldom in the program's code at a tick. */
static void stay_if_summoned(struct cluster_thread *thread)
{
    if (net_node != 0 || thread->seat == 0 || !thread->enlisted || !may_be_summoned())
        return;
    net_hub_lock();
    if (is_summoned_to(thread, 0)) {
        thread->seat = 0;
        dsm_note_move();
    }
    net_hub_unlock();
}

static bool create_timer(const struct cluster_thread *thread, clockid_t clock, int value, int *timer)
{
    struct sigevent event = {
        .sigev_value.sival_int = value, .sigev_signo = SIGSEGV, .sigev_notify = SIGEV_THREAD_ID};
    /* Older libcs have no name for this field. */
    event._sigev_un._tid = atomic_load(&thread->tid);
    return OS_RAW(SYS_timer_create, clock, &event, timer) == 0;
}

static void set_timer(int timer, uint64_t first_ns, uint64_t period_ns)
{
    struct itimerspec setting = {.it_value = os_raw_timespec(first_ns),
                                 .it_interval = os_raw_timespec(period_ns)};
    OS_RAW(SYS_timer_settime, timer, 0, &setting, NULL);
}

/* Without timers, as under a low RLIMIT_SIGPENDING, the thread is only slower. */
void cluster_watch_begin(struct cluster_thread *thread)
{
    struct cluster_watch *watch = &thread->watch;
    watch->ticked = false;
    stay_if_summoned(thread);
    if (!thread->enlisted || watch->has_tick_timer)
        return;
    watch->has_tick_timer = create_timer(thread, CLOCK_THREAD_CPUTIME_ID, TICK, &watch->tick_timer);
    if (watch->has_tick_timer)
        set_timer(watch->tick_timer, TICK_NS, TICK_NS);
}

void cluster_watch_rest(struct cluster_thread *thread)
{
    if (thread->watch.glancing)
        set_timer(thread->watch.glance_timer, 0, 0);
    thread->watch.glancing = false;
}

void cluster_watch_end(struct cluster_thread *thread)
{
    if (thread->watch.has_tick_timer)
        OS_RAW(SYS_timer_delete, thread->watch.tick_timer);
    if (thread->watch.has_glance_timer)
        OS_RAW(SYS_timer_delete, thread->watch.glance_timer);
    thread->watch = (struct cluster_watch){0};
    thread->enlisted = 0;
}

bool cluster_watch_sent(const siginfo_t *info)
{
    return info->si_signo == SIGSEGV && info->si_code == SI_TIMER &&
           (info->si_value.sival_int == TICK || info->si_value.sival_int == GLANCE);
}

/* Most threads never need this timer, and those of nested regions are many. */
static void glance_soon(struct cluster_thread *thread)
{
    struct cluster_watch *watch = &thread->watch;
    if (!watch->has_glance_timer)
        watch->has_glance_timer = create_timer(thread, CLOCK_MONOTONIC, GLANCE, &watch->glance_timer);
    watch->glancing = watch->has_glance_timer;
    if (watch->glancing)
        set_timer(watch->glance_timer, sched_glance_delay_ns(&watch->glance), 0);
}

static uint64_t digest_of(const struct cluster_thread *thread, const struct os_context *context)
{
    struct os_registers now = os_registers_of(&context->machine);
    uint64_t frame[OS_REGISTERS_MOST_FRAME_WORDS];
    if (!os_copy_checked(frame, now.frame, now.frame_words * sizeof *frame))
        now.digest = os_registers_fold(now.digest, frame, now.frame_words);
    /* An instruction that faults again and again stands still too. */
    return now.digest + thread->dsm.faults;
}

void cluster_watch_look(struct cluster_thread *thread, const siginfo_t *info,
                        const struct os_context *context)
{
    struct cluster_watch *watch = &thread->watch;
    bool tick = info->si_value.sival_int == TICK;
    watch->ticked |= tick;
    watch->glancing &= tick;
    if (cluster_thread_inside(thread, context) || !net_hub_is_crowded())
        return;
    bool suspect = watch->spin.found > 0 || sched_spin_is_near(os_context_pc(context), watch->spin.pc);
    bool spinning = sched_spin_look(&watch->spin, os_context_pc(context), digest_of(thread, context));
    if (watch->eager_until && (spinning || !tick))
        sched_glance_learn(&watch->glance, spinning);
    if (spinning) {
        cluster_snare_lay(os_context_pc(context));
        cluster_watch_rest(thread);
        net_hub_step_aside();
        watch->eager_until = os_raw_now() + EAGER_NS;
    } else if (tick && suspect && !watch->glancing) {
        glance_soon(thread);
    }
}

bool cluster_watch_snared(struct cluster_thread *thread, const siginfo_t *info, struct os_context *context)
{
    uint64_t state = os_context_digest(context) + os_context_pc(context);
    bool stands_still = state == thread->watch.snared_state;
    enum cluster_snare_outcome outcome = cluster_snare_pass(info, context, stands_still);
    if (outcome == CLUSTER_SNARE_NONE)
        return false;
    thread->watch.snared_state = state;
    if (outcome == CLUSTER_SNARE_CAUGHT) {
        cluster_watch_rest(thread);
        net_hub_step_aside();
    } else if (stands_still) {
        /* A thread that lost the CPU on its way to sleep is not counted, though it may have been woken. */
        OS_RAW(SYS_sched_yield);
    }
    return true;
}

void cluster_watch_resume(struct cluster_thread *thread)
{
    struct cluster_watch *watch = &thread->watch;
    if (!watch->eager_until || watch->glancing)
        return;
    if (os_raw_now() < watch->eager_until)
        glance_soon(thread);
    else
        watch->eager_until = 0;
}
