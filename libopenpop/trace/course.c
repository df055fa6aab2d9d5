#include "trace/course.h"

#include "base/compiler.h"

/* Timing a call or a barrier costs this much credit, which is many times its price. */
#define TIMING_NS 25000
#define FIRST_CREDIT_NS (64 * TIMING_NS)
#define SAMPLE_ONE_IN 64
/* Calls get records of their own: the first so many, and then as many each time the run grows e-fold. */
#define DRAWN 2048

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

/* In sixteenths, and deaf to the long calls, for those pay for the timing of their like. */
static void learn(uint64_t *usual, uint64_t ns)
{
    if (ns < TIMING_NS)
        *usual = *usual ? *usual - *usual / 16 + ns : 16 * ns;
}

static inline void charge(struct trace_frame *frame, enum trace_figure watch, uint64_t ns)
{
    trace_add(&frame->tally->figures[watch], 2 * ns);
}

static inline unsigned bit_of(enum trace_figure watch)
{
    return 1U << (watch - TRACE_SHARE_WATCH);
}

static void start(struct trace_frame *frame, enum trace_figure watch, uint64_t now)
{
    trace_add(&frame->tally->figures[watch], 1 - 2 * now);
    frame->watches |= bit_of(watch);
}

static void stop(struct trace_frame *frame, enum trace_figure watch, uint64_t now)
{
    trace_add(&frame->tally->figures[watch], 2 * now - 1);
    frame->watches &= ~bit_of(watch);
}

/* Starts or stops the stopwatches that are to run on, in this tally or another. */
static void switch_all(struct trace_frame *frame, bool on, uint64_t now)
{
    for (enum trace_figure watch = TRACE_SHARE_WATCH; watch < TRACE_FIGURES; watch++)
        if (frame->watches & bit_of(watch))
            trace_add(&frame->tally->figures[watch], on ? 1 - 2 * now : 2 * now - 1);
}

/* A call that was taken for a short one is found out if it outlasts a whole tick. */
static inline uint64_t estimate(struct trace_sampler *sampler, enum part part, uint32_t first_tick)
{
    int32_t ticks = (int32_t)(trace_tick() - first_tick);
    if (BASE_LIKELY(ticks < 2))
        return sampler->usual_ns[part] / 16;
    earn(sampler, TRACE_TICK_NS);
    return (uint64_t)ticks * TRACE_TICK_NS;
}

static inline void find_tally(struct trace_frame *frame, struct trace_log *log)
{
    struct trace_key key = frame->key;
    key.domain = (uint16_t)trace_host_domain(key.domain);
    frame->tally = trace_log_tally(log, &key);
}

/* The workers of a nested team are not drawn, as they go by the number of their primary thread. */
static bool is_drawn(const struct trace_course *course, const struct trace_frame *frame,
                     struct trace_log *log, enum part part, uint64_t now)
{
    if (frame->key.level > frame - course->frames + 1 ||
        (log->drawn[part] >= DRAWN && since(log->last_drawn[part], now) < now / DRAWN))
        return false;
    log->drawn[part]++;
    log->last_drawn[part] = now;
    return true;
}

static void draw_share(const struct trace_course *course, struct trace_frame *frame, struct trace_log *log,
                       uint64_t now)
{
    struct trace_share share = {TRACE_HEAD(TRACE_SHARE, trace_share),
                                .ns = since(frame->entered, now),
                                .barrier_ns = frame->barrier_ns,
                                .region = frame->key.region,
                                .thread = frame->key.thread,
                                .domain = frame->tally->key.domain,
                                .level = frame->key.level};
    if (is_drawn(course, frame, log, SHARE, now))
        trace_log_put(log, &share.head, now);
    frame->entered = now;
    frame->barrier_ns = 0;
}

static inline void note_team(struct trace_frame *frame, const struct trace_event *event)
{
    struct trace_tally *tally = frame->tally;
    frame->nodes |= event->nodes;
    if (BASE_UNLIKELY(frame->nodes & ~atomic_load_explicit(&tally->nodes, memory_order_relaxed)))
        tally->nodes |= frame->nodes;
    if (BASE_UNLIKELY(event->team_size > atomic_load_explicit(&tally->team_size, memory_order_relaxed)))
        tally->team_size = event->team_size;
}

static inline unsigned enter(struct trace_frame *frame, struct trace_log *log,
                             const struct trace_event *event, bool leads)
{
    frame->key = (struct trace_key){
        .region = event->code, .thread = event->thread, .domain = event->domain, .level = event->level};
    frame->phase = frame->first_phase = event->phase;
    frame->tick = frame->barrier_tick = trace_tick();
    frame->barrier_ns = frame->nodes = frame->arrived = frame->watches = 0;
    frame->leads = leads;
    frame->waiting = frame->left = frame->helping = false;
    find_tally(frame, log);
    frame->timed = is_timed(&frame->tally->calls, event->phase);
    if (BASE_UNLIKELY(frame->timed)) {
        frame->forked = frame->entered = frame->arrived = trace_host_now();
        start(frame, TRACE_SHARE_WATCH, frame->entered);
    }
    trace_add(&frame->tally->figures[TRACE_SHARES], 1);
    if (!leads)
        return 0;
    note_team(frame, event);
    if (BASE_UNLIKELY(frame->timed)) {
        start(frame, TRACE_FORK_WATCH, frame->forked);
        trace_add(&frame->tally->figures[TRACE_TIMED_FORKS], 1);
    }
    return trace_add(&frame->tally->figures[TRACE_FORKS], 1) == 1 ? TRACE_WANTS_MODULES : 0;
}

static inline void leave(const struct trace_course *course, struct trace_frame *frame, struct trace_log *log)
{
    frame->left = true;
    if (BASE_LIKELY(!frame->timed)) {
        charge(frame, TRACE_SHARE_WATCH, estimate(&frame->tally->calls, SHARE, frame->tick));
        return;
    }
    uint64_t now = trace_host_now(), ns = since(frame->forked, now);
    stop(frame, TRACE_SHARE_WATCH, now);
    learn(&frame->tally->calls.usual_ns[SHARE], ns);
    earn(&frame->tally->calls, frame->leads ? 0 : ns);
    draw_share(course, frame, log, now);
}

static bool join_timed(const struct trace_course *course, struct trace_frame *frame, struct trace_log *log,
                       const struct trace_event *event)
{
    uint64_t now = trace_host_now();
    struct trace_region region = {TRACE_HEAD(TRACE_REGION, trace_region),
                                  .ns = since(frame->forked, now),
                                  .region = frame->key.region,
                                  .nodes = frame->nodes,
                                  .team_size = event->team_size,
                                  .level = frame->key.level,
                                  .thread = frame->key.thread,
                                  .phase = 2 * frame->first_phase};
    stop(frame, TRACE_FORK_WATCH, now);
    learn(&frame->tally->calls.usual_ns[REGION], region.ns);
    earn(&frame->tally->calls, region.ns);
    bool drawn = is_drawn(course, frame, log, REGION, now);
    if (drawn)
        trace_log_put(log, &region.head, now);
    return drawn;
}

static inline unsigned join(const struct trace_course *course, struct trace_frame *frame,
                            struct trace_log *log, const struct trace_event *event)
{
    note_team(frame, event);
    if (BASE_LIKELY(!frame->timed))
        charge(frame, TRACE_FORK_WATCH, estimate(&frame->tally->calls, REGION, frame->tick));
    if (BASE_LIKELY(!frame->timed) || !join_timed(course, frame, log, event))
        trace_add(&log->losses[TRACE_THINNED_CALLS], 1);
    uint64_t forks = atomic_load_explicit(&frame->tally->figures[TRACE_FORKS], memory_order_relaxed);
    return forks & (forks - 1) ? 0 : TRACE_WANTS_REASON;
}

/* Barriers earn their timing by the time between them. */
static inline void arrive(struct trace_frame *frame)
{
    struct trace_sampler *sampler = &frame->tally->barriers;
    frame->waiting = true;
    trace_add(&frame->tally->figures[TRACE_BARRIERS], 1);
    bool overdue = frame->barrier_tick != trace_tick();
    frame->barrier_tick = trace_tick();
    frame->timed_wait = is_timed(sampler, frame->phase) || overdue;
    if (BASE_LIKELY(!frame->timed_wait))
        return;
    uint64_t now = trace_host_now();
    earn(sampler, frame->arrived ? since(frame->arrived, now) : 0);
    frame->arrived = frame->idle_since = now;
    frame->wait_ns = 0;
    start(frame, TRACE_BARRIER_WATCH, now);
}

static inline void pass(struct trace_frame *frame, struct trace_log *log, const struct trace_event *event)
{
    struct trace_sampler *sampler = &frame->tally->barriers;
    uint64_t ns;
    if (BASE_UNLIKELY(frame->timed_wait)) {
        uint64_t now = trace_host_now();
        stop(frame, TRACE_BARRIER_WATCH, now);
        ns = frame->wait_ns + since(frame->idle_since, now);
        learn(&sampler->usual_ns[SHARE], ns);
    } else {
        ns = estimate(sampler, SHARE, frame->barrier_tick);
        charge(frame, TRACE_BARRIER_WATCH, ns);
    }
    frame->barrier_ns += ns;
    frame->waiting = false;
    frame->phase = event->phase;
    if (BASE_UNLIKELY(event->domain != frame->key.domain)) {
        uint64_t now = trace_host_now();
        switch_all(frame, false, now);
        frame->key.domain = event->domain;
        find_tally(frame, log);
        switch_all(frame, true, now);
    }
}

/* Tasks are work: they interrupt the wait at a barrier, and prolong a share that had ended. */
static void help(struct trace_course *course, struct trace_log *log, bool helping)
{
    struct trace_frame *frame = &course->frames[course->depth ? course->depth - 1 : 0];
    bool prolongs = frame->left && (course->depth > 0 || !frame->leads);
    if (frame->helping == helping || !(prolongs || (frame->waiting && frame->timed_wait)))
        return;
    uint64_t now = trace_host_now();
    frame->helping = helping;
    if (!prolongs && helping) {
        stop(frame, TRACE_BARRIER_WATCH, now);
        frame->wait_ns += since(frame->idle_since, now);
    } else if (!prolongs) {
        start(frame, TRACE_BARRIER_WATCH, frame->idle_since = now);
    } else if (helping) {
        course->depth += !frame->leads;
        find_tally(frame, log);
        start(frame, TRACE_SHARE_WATCH, frame->entered = now);
    } else {
        stop(frame, TRACE_SHARE_WATCH, now);
        draw_share(course, frame, log, now);
        course->depth -= !frame->leads;
    }
}

static void count_single(const struct trace_frame *frame, struct trace_log *log, uint64_t code)
{
    struct trace_key key = {.region = frame->key.region, .single = code, .thread = frame->key.thread};
    trace_add(&trace_log_tally(log, &key)->figures[TRACE_SHARES], 1);
}

unsigned trace_course_step(struct trace_course *course, struct trace_log *log, enum trace_step step,
                           const struct trace_event *event)
{
    if (step == TRACE_FORK || step == TRACE_ENTER) {
        course->thread = event->thread;
        return course->depth++ < TRACE_DEPTH
                   ? enter(&course->frames[course->depth - 1], log, event, step == TRACE_FORK)
                   : 0;
    }
    if (BASE_UNLIKELY(step >= TRACE_HELP)) {
        if (course->depth <= TRACE_DEPTH)
            help(course, log, step == TRACE_HELP);
        return 0;
    }
    if (BASE_UNLIKELY(course->depth - 1 >= TRACE_DEPTH)) {
        /* A thread gets this deep only as the primary one. */
        course->depth -= course->depth > 0 && step == TRACE_JOIN;
        return 0;
    }
    struct trace_frame *frame = &course->frames[course->depth - 1];
    course->in_single = step == TRACE_SINGLE;
    if (step == TRACE_LEAVE) {
        leave(course, frame, log);
        course->depth -= !frame->leads;
    } else if (step == TRACE_JOIN) {
        course->depth--;
        return join(course, frame, log, event);
    } else if (step == TRACE_ARRIVE) {
        arrive(frame);
    } else if (step == TRACE_PASS) {
        pass(frame, log, event);
    } else {
        count_single(frame, log, event->code);
    }
    return 0;
}

void trace_course_suspend(struct trace_course *course, struct trace_log *log, bool for_good)
{
    course->suspended = trace_host_now();
    for (unsigned i = BASE_MIN(course->depth, TRACE_DEPTH); i-- > 0;) {
        struct trace_frame *frame = &course->frames[i];
        switch_all(frame, false, course->suspended);
        if (for_good && (frame->watches & bit_of(TRACE_SHARE_WATCH)))
            draw_share(course, frame, log, course->suspended);
    }
}

void trace_course_resume(struct trace_course *course, struct trace_log *log)
{
    for (unsigned i = 0; i < BASE_MIN(course->depth, TRACE_DEPTH); i++) {
        find_tally(&course->frames[i], log);
        switch_all(&course->frames[i], true, course->suspended);
    }
}

void trace_course_locate(const struct trace_course *course, struct trace_fault *fault)
{
    unsigned depth = BASE_MIN(course->depth, TRACE_DEPTH);
    const struct trace_frame *frame = &course->frames[depth ? depth - 1 : 0];
    fault->region = frame->key.region;
    fault->thread = course->thread;
    fault->phase = 2 * course->frames[0].phase + (depth == 0);
    fault->head.flags |= (depth == 0 ? TRACE_FAULT_OUTSIDE : 0) |
                         (course->in_single ? TRACE_FAULT_SINGLE : 0) |
                         (frame->waiting ? TRACE_FAULT_BARRIER : 0);
}
