#include "node/process/clock.h"

#include "common/arch/vdso.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/collective/rpc.h"
#include "node/entry/libc.h"
#include "node/entry/run.h"
#include "node/process/affinity.h"
#include "node/process/usage.h"

#include <string.h>
#include <sys/time.h>

/* Two machines' clocks drift apart by some microseconds in this time. */
#define CHECK_PERIOD_NS 100000000

enum {
    CLOCKS = CLOCK_TAI + 1,
    /* Some tens of microseconds, for which the cycle counter stands in for the kernel's clock. */
    TRUSTED_CYCLES = 1 << 17,
    /* A reading of that clock that takes longer was interrupted. */
    PROMPT_CYCLES = TRUSTED_CYCLES / 8,
    /* Over so many, the counter's rate is known to a thousandth. */
    CALIBRATION_CYCLES = PROMPT_CYCLES << 10
};

/* The origin's answer: each of its clocks, or 0 for one that is not a time of day or an uptime. */
struct readings {
    uint64_t ns[CLOCKS];
};

static struct linux_mapping vdso;

/* On the other nodes. */
static struct freestanding_lock lock;
static uint64_t offset;  /* the job's monotonic time less this node's, modulo 2^64 */
static uint64_t latest;  /* that any thread has seen here */
static uint64_t checked; /* this node's time when the origin was last asked; 0 before that */
static struct readings origin;
static struct sample {
    uint64_t cycles, ns;
} first_sample, last_sample;
static double ns_per_cycle; /* 0 until it is known */

static void on_time(const struct transport_message *message)
{
    struct readings readings = {0};
    for (clockid_t clock = 0; clock < CLOCKS; clock++)
        if (clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID && clock != CLOCK_MONOTONIC)
            readings.ns[clock] = arch_raw_clock_ns(clock);
    /* Last, so that the others err on the early side. */
    readings.ns[CLOCK_MONOTONIC] = arch_raw_now();
    _Static_assert(sizeof readings <= THREAD_REPLY_SIZE, "the readings fit a reply");
    collective_rpc_reply(message, &readings, sizeof readings);
}

/* The origin read its clock between our two readings, which bounds the offset. Within the bounds it stays as
 * it is. Otherwise it takes the lower, since the origin's own threads cannot be kept from a time that goes
 * back. */
static void check_with_origin(struct thread *thread)
{
    uint64_t asked = arch_raw_now();
    collective_rpc(thread, 0, TRANSPORT_TIME, &(struct collective_rpc_header){0},
                   sizeof(struct collective_rpc_header));
    uint64_t answered = arch_raw_now();
    freestanding_lock(&lock);
    memcpy(&origin, thread->reply, sizeof origin);
    uint64_t lowest = origin.ns[CLOCK_MONOTONIC] - answered;
    if (offset - lowest > answered - asked)
        offset = lowest;
    checked = answered;
    freestanding_unlock(&lock);
}

/* With `lock`. This node's vDSO is gone, and a system call takes many times as long as it did. */
static uint64_t own_now(void)
{
    uint64_t before = arch_cycle_count(), passed = before - last_sample.cycles;
    if (passed < TRUSTED_CYCLES && ns_per_cycle > 0)
        return last_sample.ns + (uint64_t)((double)passed * ns_per_cycle);
    uint64_t ns = arch_raw_now(), after = arch_cycle_count();
    if (after - before >= PROMPT_CYCLES)
        return ns;
    last_sample = (struct sample){after, ns};
    passed = after - first_sample.cycles;
    if (first_sample.ns && passed < CALIBRATION_CYCLES)
        return ns;
    if (first_sample.ns)
        ns_per_cycle = (double)(ns - first_sample.ns) / (double)passed;
    first_sample = last_sample;
    return ns;
}

/* With `lock`. */
static uint64_t job_time(uint64_t own_time)
{
    latest = BASE_MAX(latest, own_time + offset);
    return latest;
}

uint64_t process_clock_now(void)
{
    if (transport_node == 0)
        return arch_raw_now();
    freestanding_lock(&lock);
    uint64_t seen = latest;
    freestanding_unlock(&lock);
    return seen;
}

void process_clock_reach(uint64_t time)
{
    if (transport_node == 0) {
        /* Drift can put another node microseconds ahead. */
        while (arch_raw_now() < time)
            continue;
        return;
    }
    freestanding_lock(&lock);
    latest = BASE_MAX(latest, time);
    freestanding_unlock(&lock);
}

struct reading {
    clockid_t clock;
    uint64_t ns; /* 0 if the clock must be read at home */
};

static void read_inside(void *argument)
{
    struct reading *reading = argument;
    clockid_t clock = reading->clock;
    if (transport_node == 0 || clock < 0 || clock >= CLOCKS)
        return;
    if (clock == CLOCK_THREAD_CPUTIME_ID) {
        reading->ns = process_usage_own_ns(thread_self());
        return;
    }
    freestanding_lock(&lock);
    uint64_t now = own_now();
    if (!checked || (int64_t)(now - checked) > CHECK_PERIOD_NS) {
        freestanding_unlock(&lock);
        check_with_origin(thread_self());
        freestanding_lock(&lock);
        now = own_now();
    }
    uint64_t ns = origin.ns[clock] ? job_time(now) - origin.ns[CLOCK_MONOTONIC] + origin.ns[clock] : 0;
    freestanding_unlock(&lock);
    reading->ns = ns;
}

/* ---- The vDSO's functions. They run on the program's stack, and the thread may move at any point. ---- */

static long vdso_clock_gettime(clockid_t clock, struct timespec *time)
{
    struct reading reading = {.clock = clock};
    entry_run(read_inside, &reading);
    if (!reading.ns)
        return arch_trap(SYS_clock_gettime, clock, (long)time, 0);
    *time = arch_raw_timespec(reading.ns);
    return 0;
}

static long vdso_gettimeofday(struct timeval *time, void *zone)
{
    struct timespec now = {0};
    if (!time || zone)
        return arch_trap(SYS_gettimeofday, (long)time, (long)zone, 0);
    vdso_clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){.tv_sec = now.tv_sec, .tv_usec = now.tv_nsec / 1000};
    return 0;
}

static time_t vdso_time(time_t *time)
{
    struct timespec now = {0};
    vdso_clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (time)
        *time = now.tv_sec;
    return now.tv_sec;
}

static long vdso_clock_getres(clockid_t clock, struct timespec *resolution)
{
    return arch_trap(SYS_clock_getres, clock, (long)resolution, 0);
}

static long vdso_getrandom(void *buffer, size_t size, unsigned flags)
{
    return arch_trap(SYS_getrandom, (long)buffer, (long)size, flags);
}

static void open_shortcuts(void)
{
    uint64_t function = 0;
    arch_vdso_find((const void *)vdso.start, vdso.end - vdso.start, "__vdso_clock_gettime", &function);
    entry_libc_open(function ? vdso.start + function : 0);
}

/* libc has the addresses of the origin's functions, so this must be a copy of the origin's. */
static void on_vdso(const struct transport_message *message)
{
    static const struct {
        const char *name;
        void (*function)(void);
    } functions[] = {
        {"__vdso_clock_gettime", (void (*)(void))vdso_clock_gettime},
        {"__vdso_gettimeofday", (void (*)(void))vdso_gettimeofday},
        {"__vdso_time", (void (*)(void))vdso_time},
        {"__vdso_clock_getres", (void (*)(void))vdso_clock_getres},
        {"__vdso_getcpu", (void (*)(void))process_affinity_getcpu},
        {"__vdso_getrandom", (void (*)(void))vdso_getrandom},
    };
    size_t size = vdso.end - vdso.start;
    transport_progress_require(message, message->from == 0 && message->size == size);
    freestanding_check(ARCH_RAW(SYS_mmap, vdso.start, size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                       "replace its vDSO");
    void *image = memcpy((void *)vdso.start, message->body, size);
    for (size_t i = 0; i < BASE_COUNT(functions); i++)
        transport_progress_require(message,
                                   arch_vdso_redirect(image, size, functions[i].name, functions[i].function));
    freestanding_check(ARCH_RAW(SYS_mprotect, vdso.start, size, PROT_READ | PROT_EXEC), "replace its vDSO");
    open_shortcuts();
}

void process_clock_open(struct linux_mapping own_vdso)
{
    vdso = own_vdso;
    transport_progress_handle(TRANSPORT_TIME, sizeof(struct collective_rpc_header), on_time);
    transport_progress_handle(TRANSPORT_VDSO, 1, on_vdso);
}

/* The origin keeps its own clocks, but a thread there must find itself on a CPU of its mask too. */
static void redirect_getcpu(void)
{
    size_t size = vdso.end - vdso.start;
    freestanding_check(ARCH_RAW(SYS_mprotect, vdso.start, size, PROT_READ | PROT_WRITE), "change its vDSO");
    arch_vdso_redirect((void *)vdso.start, size, "__vdso_getcpu", (void (*)(void))process_affinity_getcpu);
    freestanding_check(ARCH_RAW(SYS_mprotect, vdso.start, size, PROT_READ | PROT_EXEC), "change its vDSO");
}

void process_clock_share(void)
{
    if (vdso.start)
        redirect_getcpu();
    open_shortcuts();
    transport_progress_lock();
    for (unsigned node = 1; node < transport_node_count && vdso.start; node++)
        transport_link_send(node, TRANSPORT_VDSO, (const void *)vdso.start, vdso.end - vdso.start, NULL, 0);
    transport_progress_unlock();
}

bool process_clock_is_reading(const struct arch_context *context)
{
    return arch_context_pc(context) - vdso.start < vdso.end - vdso.start;
}
