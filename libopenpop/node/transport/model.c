#include "node/transport/model.h"

#include "common/arch/context.h"
#include "common/freestanding/freestanding.h"
#include "common/model/model.h"
#include "common/spin/detector.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

/* A long write arrives in parts, so that its receiver works while the rest is on the wire. */
#define SEGMENT_SIZE (128 << 10)
/* A thread's CPU clock is slow to read. For a shorter time than this the cycle counter stands in for it,
 * since the thread can hardly have lost its CPU meanwhile. */
#define SHORT_NS 20000
#define CALIBRATION_NS 1000000
/* A reading of the clock that takes longer was interrupted. */
#define PROMPT_CYCLES 20000

bool transport_is_modelled;

static struct model *model;
static unsigned node, channel_count;
static int to_origin;           /* a copy of that connection */
static uint64_t epoch;          /* the real time that stands for the model's 0 */
static uint64_t ns_per_cycle;   /* a freestanding_ratio */
static _Atomic uint64_t latest; /* that transport_model_now_ns has returned */

/* For each of the model's threads on this node. Only that thread uses it. */
static struct meter {
    uint64_t cycles, cpu_ns; /* at the last lap */
    int timer;               /* plus 1 */
    bool is_working, is_in_tick, is_spinning, has_waited;
    uint64_t digest; /* at the last tick */
} * meters;

/* Each under its channel's lock. */
static struct channel {
    uint32_t due; /* bytes that may be read */
    struct job_nodes awaiting_room;
} channels[JOB_MAX_SHARDS];

static uint64_t read_both_clocks(uint64_t *cycles)
{
    for (;;) {
        *cycles = arch_cycle_count();
        uint64_t ns = arch_now_ns();
        if (arch_cycle_count() - *cycles < PROMPT_CYCLES)
            return ns;
    }
}

static void calibrate(void)
{
    uint64_t first, last;
    epoch = read_both_clocks(&first);
    ARCH_SYSCALL(SYS_nanosleep, (&(struct timespec){.tv_nsec = CALIBRATION_NS}), NULL);
    uint64_t ns = read_both_clocks(&last) - epoch;
    ns_per_cycle = freestanding_ratio(ns, last - first);
}

void transport_model_open(const struct job_launch *job)
{
    if (!*job->model_path)
        return;
    node = job->node;
    channel_count = job->shard_count;
    calibrate();
    meters = freestanding_map(MODEL_MAX_THREADS * sizeof *meters);
    model = freestanding_map(sizeof *model);
    long file =
        freestanding_check(ARCH_SYSCALL(SYS_openat, AT_FDCWD, job->model_path, O_RDWR), "open the model");
    freestanding_check(ARCH_SYSCALL(SYS_mmap, model, sizeof *model, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_FIXED, file, job->model_offset),
                       "map the model");
    ARCH_SYSCALL(SYS_close, file);
    if (node != 0)
        to_origin = (int)freestanding_check(ARCH_SYSCALL(SYS_dup, job->sockets[0]), "watch the origin");
    transport_is_modelled = true;
}

/* ---- Clocks and turns ---- */

static struct model_thread *service_of(unsigned its_node, unsigned channel)
{
    return &model->threads[1 + its_node * channel_count + channel];
}

static struct meter *meter_of(const struct model_thread *thread)
{
    return &meters[thread - model->threads];
}

static bool has_turn(const struct model_thread *thread)
{
    return thread == &model->threads[model->turn];
}

static uint64_t less(uint64_t ns, uint64_t overhead_ns)
{
    return ns > overhead_ns ? ns - overhead_ns : 0;
}

/* Returns the calling thread's CPU time from the last lap up to `cycles`, and begins the next. */
static uint64_t lap(struct meter *meter, uint64_t cycles)
{
    uint64_t passed_ns = freestanding_scale(cycles - meter->cycles, ns_per_cycle), before_ns = meter->cpu_ns;
    meter->cpu_ns = passed_ns < SHORT_NS ? before_ns + passed_ns : arch_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    meter->cycles = passed_ns < SHORT_NS ? cycles : arch_cycle_count();
    return BASE_MIN(less(meter->cpu_ns, before_ns), passed_ns);
}

/* The nodes share one CPU, so spinning would not help. */
static void lock(void)
{
    while (!model_try_lock(model))
        ARCH_SYSCALL(SYS_sched_yield);
}

static void unlock(const struct model_thread *self)
{
    struct model_thread *next = model_unlock(model);
    if (next && next != self)
        ARCH_SYSCALL(SYS_futex, &next->gate, FUTEX_WAKE, 1);
}

static void require_room(bool has_room)
{
    if (!has_room)
        freestanding_fatal("the job has too many threads or messages for 'openpop predict'");
}

/* Lock held. */
static struct model_thread *find_self(void)
{
    int32_t tid = (int32_t)ARCH_SYSCALL(SYS_gettid);
    if (model->threads[model->turn].tid == tid)
        return &model->threads[model->turn];
    struct model_thread *self = NULL;
    for (uint32_t i = model->nodes[node].first_thread; i; i = model->threads[i].next_in_node) {
        if (model->threads[i].tid == tid)
            return &model->threads[i];
        if (!model->threads[i].tid && !model->threads[i].is_service)
            self = &model->threads[i];
    }
    self = self ? self : model_add_thread(model, node);
    require_room(self);
    self->tid = tid;
    if (meter_of(self)->timer)
        ARCH_SYSCALL(SYS_timer_delete, meter_of(self)->timer - 1);
    *meter_of(self) = (struct meter){0};
    lap(meter_of(self), arch_cycle_count());
    return self;
}

/* Takes the lock, and finds the CPU time that the calling thread has used since it last called `finish`. */
static struct model_thread *begin(uint64_t *used_ns)
{
    uint64_t cycles = arch_cycle_count();
    lock();
    struct model_thread *self = find_self();
    *used_ns = lap(meter_of(self), cycles);
    return self;
}

static struct model_thread *begin_after(enum model_part part)
{
    uint64_t used_ns;
    struct model_thread *self = begin(&used_ns);
    model_charge(model, self, part, meter_of(self)->is_in_tick ? 0 : used_ns);
    meter_of(self)->is_in_tick = false;
    return self;
}

/* What the model itself has cost since `begin` is not counted. */
static void finish(const struct model_thread *self)
{
    unlock(self);
    lap(meter_of(self), arch_cycle_count());
}

static const struct model_path *path_of(const struct model_thread *self)
{
    return has_turn(self) || self->path.ns > model->present.ns ? &self->path : &model->present;
}

/* Lock held, also on return. */
static void await_turn(struct model_thread *self)
{
    while (!has_turn(self)) {
        if (self->state == MODEL_OUTSIDE)
            model_admit(model, self);
        uint32_t seen = self->gate;
        unlock(self);
        if (self->gate == seen)
            ARCH_SYSCALL(SYS_futex, &self->gate, FUTEX_WAIT, seen);
        lock();
    }
    self->has_begun_turn = true;
}

/* Lock held, also on return. Lets the threads with earlier clocks catch up. */
static void yield_turn(struct model_thread *self)
{
    if (has_turn(self))
        model_end_turn(model, MODEL_READY);
    await_turn(self);
}

/* Threads' clocks differ a little, and the protocol expects one that never goes back. */
uint64_t transport_model_now_ns(void)
{
    struct model_thread *self = begin_after(MODEL_PROTOCOL);
    uint64_t now = BASE_MAX(path_of(self)->ns, latest);
    latest = now;
    finish(self);
    return epoch + now;
}

void transport_model_set_alarm(unsigned channel, uint64_t deadline)
{
    struct model_thread *self = begin_after(MODEL_PROTOCOL);
    struct model_event alarm = {.kind = MODEL_ALARM, .path = *path_of(self)};
    require_room(model_defer(model, service_of(node, channel), alarm, less(deadline, epoch)));
    finish(self);
}

void transport_model_await_work(unsigned channel)
{
    struct model_thread *self = service_of(node, channel);
    if (!self->tid) {
        lap(meter_of(self), arch_cycle_count());
        lock();
        self->tid = (int32_t)ARCH_SYSCALL(SYS_gettid);
        unlock(self);
    }
    yield_turn(begin_after(MODEL_PROTOCOL));
    finish(self);
    /* For what it costs a real node to find the message. */
    transport_stream_tcp.pending(channel);
}

void transport_model_wake(_Atomic uint32_t *word, int count)
{
    struct model_thread *self = begin_after(MODEL_PROTOCOL);
    model_wake(model, path_of(self), node, (uintptr_t)word, count);
    finish(self);
}

long transport_model_wait(const _Atomic uint32_t *interrupted, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    struct model_thread *self = begin_after(MODEL_PROTOCOL);
    await_turn(self);
    long result = -EAGAIN;
    /* A waker changes the word first, and then takes the lock. */
    if (atomic_load((_Atomic uint32_t *)arguments[0]) == (uint32_t)arguments[2]) {
        self->word = (uintptr_t)arguments[0];
        meter_of(self)->has_waited = true;
        model_end_turn(model, MODEL_WAITING);
        long on_gate[] = {(long)&self->gate, arguments[1] & ~FUTEX_PRIVATE_FLAG, self->gate, arguments[3], 0,
                          arguments[5]};
        unlock(self);
        result = arch_syscall_unless(interrupted, SYS_futex, on_gate);
        lock();
        if (self->state == MODEL_WAITING)
            model_admit(model, self);
        else
            result = 0;
        await_turn(self);
    }
    finish(self);
    return result;
}

/* ---- The program's code ---- */

/* It repeats, because a signal that comes before the thread has left the library has no effect. */
static void set_timer(struct meter *meter, uint64_t ns)
{
    if (!meter->timer) {
        struct sigevent event = {
            .sigev_value.sival_int = SPIN_FOLLOW_UP, .sigev_signo = SIGSEGV, .sigev_notify = SIGEV_THREAD_ID};
        event._sigev_un._tid = (int)ARCH_SYSCALL(SYS_gettid);
        freestanding_check(ARCH_SYSCALL(SYS_timer_create, CLOCK_MONOTONIC, &event, &meter->timer),
                           "make a timer");
        meter->timer++;
    }
    struct itimerspec times = {arch_timespec(2 * ns), arch_timespec(ns)};
    ARCH_SYSCALL(SYS_timer_settime, meter->timer - 1, 0, &times, NULL);
}

void transport_model_enter(enum transport_model_entry entry, uint64_t digest)
{
    uint64_t used_ns;
    struct model_thread *self = begin(&used_ns);
    struct meter *meter = meter_of(self);
    if (meter->is_working) {
        set_timer(meter, 0);
        meter->is_in_tick = entry == TRANSPORT_MODEL_TICK;
        bool has_spun = meter->is_in_tick ? digest == meter->digest : meter->is_spinning;
        meter->is_spinning = has_spun && meter->is_in_tick;
        meter->digest = digest;
        used_ns = less(used_ns, meter->is_in_tick ? model->cluster.interrupt_ns : 0);
        /* After a wait the way back is cold, which costs about as much as a trap. */
        unsigned traps = (entry == TRANSPORT_MODEL_TRAP) + meter->has_waited;
        uint64_t own_ns = less(used_ns, traps * model->cluster.trap_ns);
        model_charge(model, self, has_spun ? MODEL_SPIN : MODEL_WORK, own_ns);
        used_ns -= own_ns;
        if (has_spun)
            self->woke_ns = self->path.ns;
        meter->is_working = meter->has_waited = false;
    }
    if (used_ns > 0)
        model_charge(model, self, MODEL_PROTOCOL, used_ns);
    yield_turn(self);
    finish(self);
}

void transport_model_leave(void)
{
    struct model_thread *self = begin_after(MODEL_PROTOCOL);
    await_turn(self);
    meter_of(self)->is_working = true;
    /* However slow signals are here, the thread must get past the return from this one. */
    set_timer(meter_of(self), model_slack(model) + model->cluster.interrupt_ns);
    finish(self);
}

long transport_model_call(const _Atomic uint32_t *interrupted, long number,
                          const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    finish(begin_after(MODEL_PROTOCOL));
    long result = arch_syscall_unless(interrupted, number, arguments);
    struct model_thread *self = begin_after(MODEL_WORK);
    yield_turn(self);
    finish(self);
    return result;
}

void transport_model_start(void)
{
    struct model_thread *self = begin_after(MODEL_PROTOCOL);
    await_turn(self);
    model_start(model, &self->path);
    finish(self);
    transport_model_leave();
}

struct model_region *transport_model_enter_region(uint64_t code)
{
    struct model_thread *self = begin_after(MODEL_PROTOCOL);
    struct model_region *region = model_enter_region(model, path_of(self), code);
    finish(self);
    return region;
}

void transport_model_follow_origin(void *unused)
{
    (void)unused;
    int watcher = (int)ARCH_SYSCALL(SYS_pidfd_open, model->watcher, 0);
    struct pollfd ends[] = {{.fd = to_origin, .events = POLLRDHUP}, {.fd = watcher, .events = POLLIN}};
    while (watcher != -ESRCH && ARCH_SYSCALL(SYS_ppoll, ends, BASE_COUNT(ends), NULL, NULL) <= 0)
        continue;
    if (!ends[0].revents)
        freestanding_fatal("'openpop predict' has ended before the program; ending the job");
    ARCH_SYSCALL(SYS_exit_group, 0);
}

/* ---- The stream ---- */

static int modelled_open(const struct job_launch *job, unsigned channel)
{
    return transport_stream_tcp.open(job, channel);
}

static size_t modelled_write(unsigned channel, unsigned to, struct iovec *parts, size_t count)
{
    finish(begin_after(MODEL_PROTOCOL));
    size_t sent = transport_stream_tcp.write(channel, to, parts, count);
    uint64_t used_ns;
    struct model_thread *self = begin(&used_ns);
    for (size_t left = sent, size; left > 0; left -= size) {
        size = BASE_MIN(left, SEGMENT_SIZE);
        model_charge(model, self, MODEL_PROTOCOL, used_ns * size / sent);
        require_room(model_send(model, path_of(self), node, (uint32_t)size, service_of(to, channel)));
    }
    finish(self);
    return sent;
}

static long modelled_read(unsigned channel, unsigned from, void *bytes, size_t size)
{
    uint32_t *due = &channels[channel].due;
    size = BASE_MIN(size, *due);
    long got = transport_stream_tcp.read(channel, from, bytes, size);
    /* The bytes have been sent, and the time that the real connection still takes does not count. */
    while (got == 0) {
        uint64_t used_ns;
        ARCH_SYSCALL(SYS_sched_yield);
        finish(begin(&used_ns));
        got = transport_stream_tcp.read(channel, from, bytes, size);
    }
    *due = got > 0 ? *due - (uint32_t)got : 0;
    return got;
}

static void modelled_await_room(unsigned channel, unsigned to, bool wanted)
{
    job_nodes_remove(&channels[channel].awaiting_room, to);
    if (!wanted)
        return;
    job_nodes_add(&channels[channel].awaiting_room, to);
    struct model_thread *self = begin_after(MODEL_PROTOCOL);
    require_room(model_await_room(model, path_of(self), service_of(node, channel), service_of(to, channel)));
    finish(self);
}

static bool modelled_pending(unsigned channel)
{
    (void)channel;
    return false;
}

static void receive(unsigned channel, struct model_event event, transport_stream_ready *readable)
{
    uint32_t *due = &channels[channel].due;
    for (*due = event.bytes; event.bytes > 0; event.bytes = *due) {
        readable(channel, event.peer);
        if (*due < event.bytes)
            continue;
        /* The link takes no more until another channel has been served. */
        struct model_thread *self = begin_after(MODEL_PROTOCOL);
        require_room(model_defer(model, self, event, self->path.ns + MODEL_LEAST_SLACK_NS));
        finish(self);
        return;
    }
}

static void modelled_serve(unsigned channel, transport_stream_ready *readable,
                           transport_stream_ready *writable)
{
    struct model_event event;
    struct model_thread *self = begin_after(MODEL_PROTOCOL);
    bool is_due = model_take_event(model, self, &event);
    finish(self);
    if (is_due && event.kind == MODEL_DATA)
        receive(channel, event, readable);
    if (!is_due || event.kind != MODEL_ROOM || !job_nodes_has(&channels[channel].awaiting_room, event.peer))
        return;
    writable(channel, event.peer);
    modelled_await_room(channel, event.peer, job_nodes_has(&channels[channel].awaiting_room, event.peer));
}

const struct transport_stream transport_stream_modelled = {
    .open = modelled_open,
    .write = modelled_write,
    .read = modelled_read,
    .await_room = modelled_await_room,
    .pending = modelled_pending,
    .serve = modelled_serve,
};
