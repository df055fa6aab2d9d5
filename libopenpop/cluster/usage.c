#include "cluster/usage.h"

#include "base/bare.h"
#include "cluster/bounce.h"
#include "cluster/call.h"

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>

enum {
    NS_PER_SECOND = 1000000000,
    NS_PER_TICK = NS_PER_SECOND / 100,
    /* Besides slots. */
    WHOLE_PROCESS = CLUSTER_MAX_THREADS,
    NOBODY,
    /* A CPU clock's id is the complement of a process or thread id, above these bits. */
    CLOCK_BITS = 3,
    CLOCK_OF_THREAD = 4,
    CLOCK_OF_RUN_TIME = 2,
    CLOCK_OF_DEVICE = 3
};

struct question {
    struct cluster_asker asker;
    uint32_t subject;
    uint32_t forget; /* then there is no answer */
};

static void on_question(const struct net_message *message)
{
    const struct question *question = message->body;
    struct cluster_thread *twin = cluster_thread_find(question->subject);
    uint64_t ns = question->subject == WHOLE_PROCESS ? os_raw_clock_ns(CLOCK_PROCESS_CPUTIME_ID) : 0;
    if (twin && atomic_load(&twin->tid) > 0) {
        uint32_t clock =
            ~(uint32_t)atomic_load(&twin->tid) << CLOCK_BITS | CLOCK_OF_THREAD | CLOCK_OF_RUN_TIME;
        ns = os_raw_clock_ns((clockid_t)clock) - twin->earlier_cpu_ns;
        twin->earlier_cpu_ns += question->forget ? ns : 0;
    }
    if (!question->forget)
        cluster_call_answer(message, &ns, sizeof ns);
}

void cluster_usage_open(void)
{
    net_hub_handle(NET_USAGE, sizeof(struct question), on_question);
}

void cluster_usage_forget(struct cluster_thread *thread)
{
    struct question question = {.subject = thread->slot, .forget = true};
    net_hub_lock();
    for (unsigned node = 1; node < net_node_count; node++)
        net_link_send(node, NET_USAGE, &question, sizeof question, NULL, 0);
    net_hub_unlock();
}

static uint64_t ns_elsewhere(struct cluster_thread *thread, uint32_t subject)
{
    uint64_t ns = 0;
    for (unsigned node = 1; node < net_node_count; node++) {
        cluster_call(thread, node, NET_USAGE, &(struct question){.subject = subject},
                     sizeof(struct question));
        ns += thread->reply[0];
    }
    return ns;
}

/* The origin opens its slots in order. */
static uint32_t slot_of(int32_t tid)
{
    uint32_t found = NOBODY;
    net_hub_lock();
    for (uint32_t slot = 0; found == NOBODY && cluster_thread_find(slot); slot++)
        if (atomic_load(&cluster_thread_find(slot)->tid) == tid)
            found = slot;
    net_hub_unlock();
    return found;
}

static uint32_t subject_of_clock(const struct cluster_thread *thread, clockid_t clock)
{
    if (clock >= 0)
        return clock == CLOCK_PROCESS_CPUTIME_ID  ? WHOLE_PROCESS
               : clock == CLOCK_THREAD_CPUTIME_ID ? thread->slot
                                                  : NOBODY;
    int32_t id = ~clock >> CLOCK_BITS;
    if ((clock & CLOCK_OF_DEVICE) == CLOCK_OF_DEVICE)
        return NOBODY;
    if (clock & CLOCK_OF_THREAD)
        return id ? slot_of(id) : thread->slot;
    return !id || id == OS_RAW(SYS_getpid) ? WHOLE_PROCESS : NOBODY;
}

static uint32_t subject_of(const struct cluster_thread *thread, long number, long first)
{
    if (number == SYS_clock_gettime)
        return subject_of_clock(thread, (clockid_t)first);
    if (number == SYS_times)
        return first ? WHOLE_PROCESS : NOBODY;
    return (int)first == RUSAGE_SELF ? WHOLE_PROCESS : (int)first == RUSAGE_THREAD ? thread->slot : NOBODY;
}

void cluster_usage_check_timer(long number, const long arguments[OS_RAW_ARGUMENTS])
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    struct itimerval setting = {0};
    if (number == SYS_setitimer && (int)arguments[0] != ITIMER_REAL && arguments[1])
        os_copy_checked(&setting, (const void *)arguments[1], sizeof setting);
    bool on_cpu_time = number == SYS_setitimer
                           ? timerisset(&setting.it_value)
                           : subject_of_clock(cluster_self(), (clockid_t)arguments[0]) != NOBODY;
    if (on_cpu_time && !atomic_flag_test_and_set(&warned))
        base_bare_warn(
            "the program sets a timer on CPU time, which counts node 0 alone; to profile it, use one node");
}

static long give(long to, const void *from, size_t size, long result)
{
    return os_raw_failed(result) || !os_copy_checked((void *)to, from, size) ? result : -EFAULT;
}

long cluster_usage_call(struct cluster_thread *thread, long number, const long arguments[OS_RAW_ARGUMENTS])
{
    uint32_t subject = thread->borrowed ? NOBODY : subject_of(thread, number, arguments[0]);
    if (subject == NOBODY)
        return cluster_bounce(thread, number, arguments);
    uint64_t ns = ns_elsewhere(thread, subject);
    if (number == SYS_times) {
        struct tms ticks = {0};
        long result = OS_RAW(SYS_times, &ticks);
        ticks.tms_utime += (clock_t)(ns / NS_PER_TICK);
        return give(arguments[0], &ticks, sizeof ticks, result);
    }
    if (number == SYS_clock_gettime) {
        struct timespec time = {0};
        long result = OS_RAW(SYS_clock_gettime, arguments[0], &time);
        time = os_raw_timespec(ns + (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec);
        return give(arguments[1], &time, sizeof time, result);
    }
    struct rusage usage = {0};
    long result = OS_RAW(SYS_getrusage, arguments[0], &usage);
    struct timespec user = os_raw_timespec(ns + (uint64_t)usage.ru_utime.tv_sec * NS_PER_SECOND +
                                           (uint64_t)usage.ru_utime.tv_usec * 1000);
    usage.ru_utime = (struct timeval){.tv_sec = user.tv_sec, .tv_usec = user.tv_nsec / 1000};
    return give(arguments[1], &usage, sizeof usage, result);
}
