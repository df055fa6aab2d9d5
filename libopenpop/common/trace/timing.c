#include "common/trace/timing.h"

#include "common/base/compiler.h"

/* Timing a call or a barrier uses up this much credit. That is far more than it takes, which keeps the
 * overhead low. */
#define TIMING_NS 25000
#define FIRST_CREDIT_NS (64 * TIMING_NS)
#define SAMPLE_ONE_IN 64
/* This many calls get records of their own, and as many again each time the run's length grows by a factor of
 * e. */
#define RECORDED_CALLS 2048

/* Keeps the path of an untimed call short. */
#define SLOW __attribute__((noinline))

enum part {
    SHARE,
    REGION
};

static uint64_t since(uint64_t then, uint64_t now)
{
    /* Another node's clock may be a little ahead. */
    return now - BASE_MIN(then, now);
}

static inline bool is_timed(struct trace_sampler *sampler, uint32_t phase)
{
    if (sampler->credit_ns + FIRST_CREDIT_NS < TIMING_NS)
        return trace_hash(phase) % SAMPLE_ONE_IN == 0;
    sampler->credit_ns -= TIMING_NS;
    return true;
}

static void earn(struct trace_sampler *sampler, uint64_t ns)
{
    sampler->credit_ns += (int64_t)ns;
}

/* Updates a running mean, which is kept in sixteenths. It leaves out long calls, which earn enough credit to
 * be timed, and the cost of reading the clock, which untimed calls do not pay. */
static void learn(uint64_t *usual, uint64_t ns, unsigned readings)
{
    ns = since(readings * trace_node.reading_ns, ns);
    if (ns < TIMING_NS)
        *usual = *usual ? *usual - *usual / 16 + ns : 16 * ns;
}

static inline void charge(struct trace_frame *frame, enum trace_figure timer, uint64_t ns)
{
    trace_add(&frame->tally->figures[timer], 2 * ns);
}

static inline unsigned bit_of(enum trace_figure timer)
{
    return 1U << (timer - TRACE_SHARE_TIMER);
}

static void start(struct trace_frame *frame, enum trace_figure timer, uint64_t now)
{
    trace_add(&frame->tally->figures[timer], 1 - 2 * now);
    frame->timers |= bit_of(timer);
}

static void stop(struct trace_frame *frame, enum trace_figure timer, uint64_t now)
{
    trace_add(&frame->tally->figures[timer], 2 * now - 1);
    frame->timers &= ~bit_of(timer);
}

/* Starts or stops the timers that are to run on, in this tally or another. */
static void switch_all(struct trace_frame *frame, bool on, uint64_t now)
{
    for (enum trace_figure timer = TRACE_SHARE_TIMER; timer < TRACE_FIGURES; timer++)
        if (frame->timers & bit_of(timer))
            trace_add(&frame->tally->figures[timer], on ? 1 - 2 * now : 2 * now - 1);
}

/* The time of an untimed call is the running mean, unless the count of ticks shows that it was long. */
static inline uint64_t estimate(struct trace_sampler *sampler, enum part part, uint32_t first_tick)
{
    int32_t ticks = (int32_t)(trace_tick() - first_tick);
    if (BASE_LIKELY(ticks < 2))
        return sampler->usual_ns[part] / 16;
    earn(sampler, TRACE_TICK_NS);
    return (uint64_t)ticks * TRACE_TICK_NS;
}

static void find_tally(struct trace_frame *frame, struct trace_log *log)
{
    union trace_member member = frame->member;
    member.domain = (uint16_t)trace_host_domain(member.domain);
    frame->tally = trace_log_tally(log, frame->region, 0, member);
}

/* The workers of a nested team get no records, since they would have the number of their primary thread. */
static bool gets_record(const struct trace_timing *timing, const struct trace_frame *frame,
                        struct trace_log *log, enum part part, uint64_t now)
{
    if (frame->member.level > frame - timing->frames + 1 ||
        (log->recorded[part] >= RECORDED_CALLS &&
         since(log->last_recorded[part], now) < now / RECORDED_CALLS))
        return false;
    log->recorded[part]++;
    log->last_recorded[part] = now;
    return true;
}

static void record_share(const struct trace_timing *timing, struct trace_frame *frame, struct trace_log *log,
                         uint64_t now)
{
    struct trace_share share = {
        TRACE_HEAD(TRACE_SHARE, trace_share), .ns = since(frame->entered, now),
        .barrier_ns = frame->barrier_ns,      .region = frame->region,
        .thread = frame->member.thread,       .domain = frame->tally->key.member.domain,
        .level = frame->member.level};
    if (gets_record(timing, frame, log, SHARE, now))
        trace_log_put(log, &share.head, now);
    frame->entered = now;
    frame->barrier_ns = 0;
}

/* NULL outside any region, and in one that is nested too deep. */
static inline struct trace_frame *innermost(struct trace_timing *timing)
{
    return BASE_LIKELY(timing->depth - 1 < TRACE_DEPTH) ? &timing->frames[timing->depth - 1] : NULL;
}

static inline void note_nodes(struct trace_frame *frame, uint64_t nodes)
{
    frame->nodes |= nodes;
    if (BASE_UNLIKELY(frame->nodes & ~atomic_load_explicit(&frame->tally->nodes, memory_order_relaxed)))
        frame->tally->nodes |= frame->nodes;
}

SLOW static void begin_timed(struct trace_frame *frame)
{
    frame->forked = frame->entered = frame->arrived = trace_host_now();
    start(frame, TRACE_SHARE_TIMER, frame->entered);
    if (frame->leads) {
        start(frame, TRACE_FORK_TIMER, frame->forked);
        trace_add(&frame->tally->figures[TRACE_TIMED_FORKS], 1);
    }
}

static inline struct trace_frame *begin(struct trace_timing *timing, struct trace_log *log,
                                        const struct trace_event *event, bool leads)
{
    timing->thread = event->member.thread;
    timing->depth++;
    struct trace_frame *frame = innermost(timing);
    if (!frame)
        return NULL;
    if (frame->region != event->code || frame->member.word != event->member.word || !frame->tally) {
        frame->region = event->code;
        frame->member = event->member;
        find_tally(frame, log);
    }
    frame->phase = frame->first_phase = event->phase;
    frame->tick = frame->barrier_tick = trace_tick();
    frame->barrier_ns = frame->nodes = frame->arrived = 0;
    frame->leads = leads;
    frame->left = false;
    trace_add(&frame->tally->figures[TRACE_SHARES], 1);
    frame->timed = is_timed(&frame->tally->calls, event->phase);
    if (BASE_UNLIKELY(frame->timed))
        begin_timed(frame);
    return frame;
}

static unsigned on_enter(struct trace_timing *timing, struct trace_log *log, const struct trace_event *event)
{
    begin(timing, log, event, false);
    return 0;
}

static unsigned on_fork(struct trace_timing *timing, struct trace_log *log, const struct trace_event *event)
{
    struct trace_frame *frame = begin(timing, log, event, true);
    if (!frame)
        return 0;
    note_nodes(frame, event->nodes);
    if (BASE_UNLIKELY(event->team_size >
                      atomic_load_explicit(&frame->tally->team_size, memory_order_relaxed)))
        frame->tally->team_size = event->team_size;
    return trace_add(&frame->tally->figures[TRACE_FORKS], 1) == 1 ? TRACE_WANTS_MODULES : 0;
}

SLOW static unsigned leave_timed(const struct trace_timing *timing, struct trace_frame *frame,
                                 struct trace_log *log)
{
    uint64_t now = trace_host_now(), ns = since(frame->forked, now);
    stop(frame, TRACE_SHARE_TIMER, now);
    learn(&frame->tally->calls.usual_ns[SHARE], ns, 1);
    earn(&frame->tally->calls, frame->leads ? 0 : ns);
    record_share(timing, frame, log, now);
    return 0;
}

static unsigned on_leave(struct trace_timing *timing, struct trace_log *log, const struct trace_event *event)
{
    (void)event;
    struct trace_frame *frame = innermost(timing);
    timing->in_single = false;
    if (!frame)
        return 0;
    frame->left = true;
    timing->depth -= !frame->leads;
    if (BASE_UNLIKELY(frame->timed))
        return leave_timed(timing, frame, log);
    charge(frame, TRACE_SHARE_TIMER, estimate(&frame->tally->calls, SHARE, frame->tick));
    return 0;
}

static inline unsigned wants_after(const struct trace_frame *frame)
{
    uint64_t forks = atomic_load_explicit(&frame->tally->figures[TRACE_FORKS], memory_order_relaxed);
    return forks & (forks - 1) ? 0 : TRACE_WANTS_REASON;
}

SLOW static unsigned join_timed(const struct trace_timing *timing, struct trace_frame *frame,
                                struct trace_log *log, const struct trace_event *event)
{
    uint64_t now = trace_host_now();
    struct trace_region region = {TRACE_HEAD(TRACE_REGION, trace_region),
                                  .ns = since(frame->forked, now),
                                  .region = frame->region,
                                  .nodes = frame->nodes,
                                  .team_size = event->team_size,
                                  .level = frame->member.level,
                                  .thread = frame->member.thread,
                                  .phase = 2 * frame->first_phase};
    stop(frame, TRACE_FORK_TIMER, now);
    learn(&frame->tally->calls.usual_ns[REGION], region.ns, 2);
    earn(&frame->tally->calls, region.ns);
    if (gets_record(timing, frame, log, REGION, now))
        trace_log_put(log, &region.head, now);
    else
        trace_add(&log->losses[TRACE_THINNED_CALLS], 1);
    return wants_after(frame);
}

/* Only a primary thread can be nested deeper than TRACE_DEPTH, so the join is where its depth falls again. */
static unsigned on_join(struct trace_timing *timing, struct trace_log *log, const struct trace_event *event)
{
    struct trace_frame *frame = innermost(timing);
    timing->depth -= timing->depth > 0;
    if (!frame)
        return 0;
    note_nodes(frame, event->nodes);
    if (BASE_UNLIKELY(frame->timed))
        return join_timed(timing, frame, log, event);
    charge(frame, TRACE_FORK_TIMER, estimate(&frame->tally->calls, REGION, frame->tick));
    trace_add(&log->losses[TRACE_THINNED_CALLS], 1);
    return wants_after(frame);
}

/* The credit for timing barriers comes from the time between them. */
SLOW static unsigned arrive_timed(struct trace_frame *frame)
{
    uint64_t now = trace_host_now();
    earn(&frame->tally->barriers, frame->arrived ? since(frame->arrived, now) : 0);
    frame->arrived = frame->idle_since = now;
    frame->wait_ns = 0;
    frame->barrier_tick = trace_tick();
    start(frame, TRACE_BARRIER_TIMER, now);
    return 0;
}

static unsigned on_arrive(struct trace_timing *timing, struct trace_log *log, const struct trace_event *event)
{
    (void)log, (void)event;
    struct trace_frame *frame = innermost(timing);
    timing->in_single = false;
    if (!frame)
        return 0;
    frame->waiting = true;
    trace_add(&frame->tally->figures[TRACE_BARRIERS], 1);
    frame->timed_wait =
        is_timed(&frame->tally->barriers, frame->phase) || frame->barrier_tick != trace_tick();
    return BASE_UNLIKELY(frame->timed_wait) ? arrive_timed(frame) : 0;
}

SLOW static unsigned pass_slowly(struct trace_frame *frame, struct trace_log *log, uint16_t domain)
{
    uint64_t now = trace_host_now();
    if (frame->timed_wait) {
        uint64_t ns = frame->wait_ns + since(frame->idle_since, now);
        stop(frame, TRACE_BARRIER_TIMER, now);
        learn(&frame->tally->barriers.usual_ns[SHARE], ns, 1);
        frame->barrier_ns += ns;
    }
    if (domain != frame->member.domain) {
        switch_all(frame, false, now);
        frame->member.domain = domain;
        find_tally(frame, log);
        switch_all(frame, true, now);
    }
    return 0;
}

static unsigned on_pass(struct trace_timing *timing, struct trace_log *log, const struct trace_event *event)
{
    struct trace_frame *frame = innermost(timing);
    if (!frame)
        return 0;
    frame->waiting = false;
    frame->phase = event->phase;
    if (BASE_LIKELY(!frame->timed_wait)) {
        uint64_t ns = estimate(&frame->tally->barriers, SHARE, frame->barrier_tick);
        charge(frame, TRACE_BARRIER_TIMER, ns);
        frame->barrier_ns += ns;
    }
    if (BASE_UNLIKELY(frame->timed_wait || event->member.domain != frame->member.domain))
        return pass_slowly(frame, log, event->member.domain);
    return 0;
}

static unsigned on_single(struct trace_timing *timing, struct trace_log *log, const struct trace_event *event)
{
    const struct trace_frame *frame = innermost(timing);
    timing->in_single = frame;
    if (frame)
        trace_add(&trace_log_tally(log, frame->region, event->code, trace_member(timing->thread, 0, 0))
                       ->figures[TRACE_SHARES],
                  1);
    return 0;
}

/* Tasks are work: they interrupt the wait at a barrier, and prolong a share that had ended. */
static unsigned switch_tasks(struct trace_timing *timing, struct trace_log *log, bool runs_tasks)
{
    struct trace_frame *frame = timing->depth ? innermost(timing) : timing->frames;
    bool prolongs = frame && frame->left && (timing->depth > 0 || !frame->leads);
    if (!frame || frame->runs_tasks == runs_tasks || !(prolongs || (frame->waiting && frame->timed_wait)))
        return 0;
    uint64_t now = trace_host_now();
    frame->runs_tasks = runs_tasks;
    if (!prolongs && runs_tasks) {
        stop(frame, TRACE_BARRIER_TIMER, now);
        frame->wait_ns += since(frame->idle_since, now);
    } else if (!prolongs) {
        start(frame, TRACE_BARRIER_TIMER, frame->idle_since = now);
    } else if (runs_tasks) {
        timing->depth += !frame->leads;
        find_tally(frame, log);
        start(frame, TRACE_SHARE_TIMER, frame->entered = now);
    } else {
        stop(frame, TRACE_SHARE_TIMER, now);
        record_share(timing, frame, log, now);
        timing->depth -= !frame->leads;
    }
    return 0;
}

static unsigned on_tasks_begin(struct trace_timing *timing, struct trace_log *log,
                               const struct trace_event *event)
{
    (void)event;
    return switch_tasks(timing, log, true);
}

static unsigned on_tasks_end(struct trace_timing *timing, struct trace_log *log,
                             const struct trace_event *event)
{
    (void)event;
    return switch_tasks(timing, log, false);
}

__typeof__(on_fork) *const trace_timing_steps[] = {
    [TRACE_FORK] = on_fork,          [TRACE_ENTER] = on_enter,
    [TRACE_LEAVE] = on_leave,        [TRACE_JOIN] = on_join,
    [TRACE_ARRIVE] = on_arrive,      [TRACE_PASS] = on_pass,
    [TRACE_SINGLE] = on_single,      [TRACE_TASKS_BEGIN] = on_tasks_begin,
    [TRACE_TASKS_END] = on_tasks_end};

void trace_timing_suspend(struct trace_timing *timing, struct trace_log *log, bool for_good)
{
    timing->suspended = trace_host_now();
    for (unsigned i = BASE_MIN(timing->depth, TRACE_DEPTH); i-- > 0;) {
        struct trace_frame *frame = &timing->frames[i];
        switch_all(frame, false, timing->suspended);
        if (for_good && (frame->timers & bit_of(TRACE_SHARE_TIMER)))
            record_share(timing, frame, log, timing->suspended);
    }
}

void trace_timing_resume(struct trace_timing *timing, struct trace_log *log)
{
    for (unsigned i = 0; i < TRACE_DEPTH; i++)
        timing->frames[i].tally = NULL;
    for (unsigned i = 0; i < BASE_MIN(timing->depth, TRACE_DEPTH); i++) {
        find_tally(&timing->frames[i], log);
        switch_all(&timing->frames[i], true, timing->suspended);
    }
}

void trace_timing_locate(const struct trace_timing *timing, struct trace_fault *fault)
{
    unsigned depth = BASE_MIN(timing->depth, TRACE_DEPTH);
    const struct trace_frame *frame = &timing->frames[depth ? depth - 1 : 0];
    fault->region = frame->region;
    fault->thread = timing->thread;
    fault->phase = 2 * timing->frames[0].phase + (depth == 0);
    fault->head.flags |= (depth == 0 ? TRACE_FAULT_OUTSIDE : 0) |
                         (timing->in_single ? TRACE_FAULT_SINGLE : 0) |
                         (frame->waiting ? TRACE_FAULT_BARRIER : 0);
}
