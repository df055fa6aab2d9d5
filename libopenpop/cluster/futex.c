#include "cluster/futex.h"

#include "base/bare.h"
#include "cluster/call.h"
#include "cluster/calls.h"
#include "cluster/mutex.h"

enum futex_verb {
    JOIN,
    LEAVE,
    WAKE,
    WAKE_UNCOUNTED,
    FUTEX_VERBS
};
enum {
    BUCKETS = 256,
    NS_PER_SECOND = 1000000000
};

struct futex_request {
    struct cluster_asker asker;
    uint64_t address;
    uint32_t verb, count, bits, unused;
};

/* ---- The queues, at the origin, under the hub's lock ---- */

static struct cluster_thread *queues[BUCKETS];

static struct cluster_thread **queue_of(uintptr_t address)
{
    return &queues[(address * UINT64_C(0x9e3779b97f4a7c15)) >> 56];
}

static void enqueue(struct cluster_thread *thread, unsigned node, const struct futex_request *request)
{
    struct cluster_thread **link = queue_of(request->address);
    while (*link)
        link = &(*link)->sleeper.next;
    *link = thread;
    thread->sleeper = (struct cluster_sleeper){
        .link = link, .address = request->address, .bits = request->bits, .node = node};
}

/* False if the thread had been woken already. */
static bool dequeue(struct cluster_thread *thread)
{
    struct cluster_sleeper *sleeper = &thread->sleeper;
    if (!sleeper->link)
        return false;
    *sleeper->link = sleeper->next;
    if (sleeper->next)
        sleeper->next->sleeper.link = sleeper->link;
    sleeper->link = NULL;
    return true;
}

static uint64_t wake_queued(const struct futex_request *request)
{
    uint64_t woken = 0;
    for (struct cluster_thread *thread = *queue_of(request->address); thread && woken < request->count;
         thread = thread->sleeper.next) {
        if (thread->sleeper.address != request->address || !(thread->sleeper.bits & request->bits))
            continue;
        dequeue(thread);
        woken++;
        if (thread->sleeper.node == 0)
            net_hub_signal(&thread->futex_event);
        else
            net_link_send(thread->sleeper.node, NET_FUTEX_WOKEN, &thread->slot, sizeof thread->slot, NULL, 0);
    }
    return woken;
}

static uint64_t serve(struct cluster_thread *thread, unsigned node, const struct futex_request *request)
{
    if (request->verb == JOIN) {
        enqueue(thread, node, request);
        return 0;
    }
    return request->verb == LEAVE ? dequeue(thread) : wake_queued(request);
}

static void on_request(const struct net_message *message)
{
    const struct futex_request *request = message->body;
    struct cluster_thread *thread = cluster_thread_find(request->asker.slot);
    net_hub_require(message, net_node == 0 && thread && request->verb < FUTEX_VERBS &&
                                 !(request->verb == JOIN && thread->sleeper.link));
    uint64_t answer = serve(thread, message->from, request);
    if (request->verb != WAKE_UNCOUNTED)
        cluster_call_answer(message, &answer, sizeof answer);
}

static void on_woken(const struct net_message *message)
{
    struct cluster_thread *thread = cluster_thread_find(*(const uint32_t *)message->body);
    net_hub_require(message, thread && message->from == 0);
    net_hub_signal(&thread->futex_event);
}

void cluster_futex_open(void)
{
    net_hub_handle(NET_FUTEX, sizeof(struct futex_request), on_request);
    net_hub_handle(NET_FUTEX_WOKEN, sizeof(uint32_t), on_woken);
}

/* ---- On any node ---- */

static uint64_t ask(struct cluster_thread *thread, struct futex_request request)
{
    if (net_node != 0 && request.verb != WAKE_UNCOUNTED) {
        cluster_call(thread, 0, NET_FUTEX, &request, sizeof request);
        return thread->reply[0];
    }
    uint64_t answer = 0;
    request.asker.slot = thread->slot;
    net_hub_lock();
    if (net_node == 0)
        answer = serve(thread, 0, &request);
    else
        net_link_send(0, NET_FUTEX, &request, sizeof request, NULL, 0);
    net_hub_unlock();
    return answer;
}

static long compare(uintptr_t address, uint32_t seen)
{
    /* A byte at a time would be torn; this only finds out whether the word can be read. */
    char probe;
    if (os_copy_checked(&probe, (const void *)address, 1))
        return -EFAULT;
    return atomic_load((_Atomic uint32_t *)address) == seen ? 0 : -EAGAIN;
}

long cluster_futex_wait(struct cluster_thread *thread, uintptr_t address, uint32_t seen, uint32_t bits,
                        struct net_patience patience)
{
    long result = compare(address, seen);
    if (result)
        return result;
    dsm_let_go(&thread->dsm);
    uint32_t before = atomic_load(&thread->futex_event);
    ask(thread, (struct futex_request){.verb = JOIN, .address = address, .bits = bits});
    result = compare(address, seen);
    dsm_let_go(&thread->dsm);

    patience.interrupted = &thread->interrupted;
    while (result == 0) {
        uint32_t now = atomic_load(&thread->futex_event);
        if ((now ^ before) >= SPAN_EVENT_STEP)
            return 0;
        result = net_hub_await(&thread->futex_event, now, &patience);
        result = result == -EAGAIN ? 0 : result;
    }
    /* If a waker was quicker, its message has come before this answer, and the wake-up must not be lost. */
    return ask(thread, (struct futex_request){.verb = LEAVE}) ? result : 0;
}

long cluster_futex_wake(struct cluster_thread *thread, uintptr_t address, uint32_t count, uint32_t bits,
                        bool counted)
{
    dsm_let_go(&thread->dsm);
    return (long)ask(thread, (struct futex_request){.verb = counted ? WAKE : WAKE_UNCOUNTED,
                                                    .address = address,
                                                    .count = count,
                                                    .bits = bits});
}

void cluster_futex_wake_one(struct cluster_thread *thread, uintptr_t address)
{
    if (cluster_futex_is_shared(address))
        cluster_futex_wake(thread, address, 1, FUTEX_BITSET_MATCH_ANY, false);
    else
        OS_RAW(SYS_futex, address, FUTEX_WAKE, 1);
}

static long read_deadline(struct timespec *deadline, long given)
{
    if (os_copy_checked(deadline, (const void *)given, sizeof *deadline))
        return -EFAULT;
    return deadline->tv_sec < 0 || deadline->tv_nsec < 0 || deadline->tv_nsec >= NS_PER_SECOND ? -EINVAL : 0;
}

static long timed_lock(struct cluster_thread *thread, const long arguments[OS_RAW_ARGUMENTS], int command)
{
    struct timespec deadline;
    struct net_patience patience = {.real_time =
                                        command == FUTEX_LOCK_PI || (arguments[1] & FUTEX_CLOCK_REALTIME),
                                    .deadline = arguments[3] ? &deadline : NULL};
    long result = arguments[3] ? read_deadline(&deadline, arguments[3]) : 0;
    return result ? result : cluster_mutex_lock(thread, (uintptr_t)arguments[0], &patience);
}

static long timed_wait(struct cluster_thread *thread, const long arguments[OS_RAW_ARGUMENTS], bool relative,
                       uint32_t bits)
{
    struct timespec deadline;
    struct net_patience patience = {.real_time = !relative && (arguments[1] & FUTEX_CLOCK_REALTIME)};
    if (arguments[3]) {
        long result = read_deadline(&deadline, arguments[3]);
        if (result)
            return result;
        if (relative && deadline.tv_sec < INT32_MAX)
            deadline = os_raw_timespec(os_raw_now() + (uint64_t)deadline.tv_sec * NS_PER_SECOND +
                                       (uint64_t)deadline.tv_nsec);
        patience.deadline = &deadline;
    }
    return cluster_futex_wait(thread, (uintptr_t)arguments[0], (uint32_t)arguments[2], bits, patience);
}

bool cluster_futex_is_shared(uintptr_t address)
{
    net_hub_lock();
    bool shared = dsm_map_at(&dsm_mappings, address);
    net_hub_unlock();
    return shared;
}

bool cluster_futex_call(struct cluster_thread *thread, const long arguments[OS_RAW_ARGUMENTS], long *result)
{
    uintptr_t address = (uintptr_t)arguments[0];
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
    bool wakes = command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET;
    bool has_bits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
    uint32_t bits = has_bits ? (uint32_t)arguments[5] : FUTEX_BITSET_MATCH_ANY;
    /* A deadline is on the origin's clock. */
    if (!cluster_futex_is_shared(address) || (net_node != 0 && !wakes && (!waits || arguments[3])))
        return false;

    if (address % sizeof(uint32_t) || !bits) {
        *result = -EINVAL;
    } else if (waits) {
        *result = timed_wait(thread, arguments, !has_bits, bits);
    } else if (wakes) {
        *result = cluster_futex_wake(thread, address, (int)arguments[2] > 0 ? (uint32_t)arguments[2] : 1,
                                     bits, true);
    } else if (command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE) {
        /* Sleepers must expect to wake for nothing, so waking does for moving. */
        *result = command == FUTEX_CMP_REQUEUE ? compare(address, (uint32_t)arguments[5]) : 0;
        if (*result == 0)
            *result = cluster_futex_wake(thread, address, (uint32_t)arguments[2] + (uint32_t)arguments[3],
                                         bits, true);
    } else if (command == FUTEX_LOCK_PI || command == CLUSTER_FUTEX_LOCK_PI2) {
        *result = timed_lock(thread, arguments, command);
    } else if (command == FUTEX_TRYLOCK_PI) {
        *result = cluster_mutex_lock(thread, address, NULL);
    } else if (command == FUTEX_UNLOCK_PI) {
        *result = cluster_mutex_unlock(thread, address);
    } else {
        *result = -ENOSYS;
    }
    return true;
}
