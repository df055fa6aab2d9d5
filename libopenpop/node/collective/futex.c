#include "node/collective/futex.h"

#include "node/collective/rpc.h"

enum futex_verb {
    JOIN,
    LEAVE,
    WITHDRAW, /* leave without having slept */
    WAKE,
    WAKE_UNCOUNTED,
    FUTEX_VERBS
};
enum {
    BUCKET_BITS = 10,
    /* In place of a node, for a sleeper of futex_waitv. */
    IN_VECTOR = JOB_MAX_NODES
};

struct futex_request {
    struct collective_rpc_header header;
    uint64_t key, mutex;
    uint32_t verb, count, bits, unused;
};

/* ---- The queues, at the origin, under the lock ---- */

static struct queue {
    struct thread_sleeper *first, *last;
} queues[1 << BUCKET_BITS];
static uint64_t last_sequence;

static struct queue *queue_of(uintptr_t key)
{
    return &queues[(key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - BUCKET_BITS)];
}

static void enqueue(struct thread_sleeper *sleeper)
{
    struct queue *queue = queue_of(sleeper->key);
    sleeper->next = NULL;
    sleeper->previous = queue->last;
    sleeper->sequence = ++last_sequence;
    *(queue->last ? &queue->last->next : &queue->first) = sleeper;
    queue->last = sleeper;
}

static void dequeue(struct thread_sleeper *sleeper)
{
    struct queue *queue = queue_of(sleeper->key);
    *(sleeper->previous ? &sleeper->previous->next : &queue->first) = sleeper->next;
    *(sleeper->next ? &sleeper->next->previous : &queue->last) = sleeper->previous;
    sleeper->sequence = 0;
}

static void wake_sleeper(struct thread_sleeper *sleeper, uint32_t bits)
{
    struct thread *thread = sleeper->thread;
    dequeue(sleeper);
    sleeper->bits = bits;
    if (sleeper->node == 0) {
        transport_progress_signal_at_unlock(&thread->futex_event);
    } else if (sleeper->node == IN_VECTOR) {
        atomic_fetch_add(&thread->vector_event, 1);
        ARCH_SYSCALL(SYS_futex, &thread->vector_event, FUTEX_WAKE_PRIVATE, 1);
    } else {
        transport_link_send(sleeper->node, TRANSPORT_FUTEX_WOKEN, &thread->slot, sizeof thread->slot, NULL,
                            0);
    }
}

static long wake_queued(uintptr_t key, uint32_t count, uint32_t bits)
{
    long woken = 0;
    for (struct thread_sleeper *each = queue_of(key)->first; each && woken < count; each = each->next) {
        if (each->key == key && each->mutex)
            return -EINVAL;
        if (each->key == key && (each->bits & bits)) {
            wake_sleeper(each, bits);
            woken++;
        }
    }
    return woken;
}

/* A thread that finds its word changed never slept, so it passes on any wake-up that it has consumed. */
static bool leave(struct thread_sleeper *sleeper, bool slept)
{
    bool queued = sleeper->sequence;
    if (queued)
        dequeue(sleeper);
    else if (!slept)
        wake_queued(sleeper->key, 1, sleeper->bits);
    return queued;
}

static long serve(struct thread *thread, unsigned node, const struct futex_request *request)
{
    struct thread_sleeper *sleeper = &thread->sleepers[0];
    if (request->verb == WAKE || request->verb == WAKE_UNCOUNTED)
        return wake_queued(request->key, request->count, request->bits);
    if (request->verb != JOIN)
        return leave(sleeper, request->verb == LEAVE);
    *sleeper = (struct thread_sleeper){
        .thread = thread, .key = request->key, .mutex = request->mutex, .bits = request->bits, .node = node};
    enqueue(sleeper);
    return 0;
}

static void on_request(const struct transport_message *message)
{
    const struct futex_request *request = message->body;
    struct thread *thread = thread_find(request->header.slot);
    transport_progress_require(message, transport_node == 0 && thread && request->verb < FUTEX_VERBS &&
                                            !(request->verb == JOIN && thread->sleepers[0].sequence));
    long answer = serve(thread, message->from, request);
    if (request->verb != WAKE_UNCOUNTED)
        collective_rpc_reply(message, &answer, sizeof answer);
}

static void on_woken(const struct transport_message *message)
{
    struct thread *thread = thread_find(*(const uint32_t *)message->body);
    transport_progress_require(message, thread && message->from == 0);
    transport_progress_signal(&thread->futex_event);
}

void collective_futex_open(void)
{
    transport_progress_handle(TRANSPORT_FUTEX, sizeof(struct futex_request), on_request);
    transport_progress_handle(TRANSPORT_FUTEX_WOKEN, sizeof(uint32_t), on_woken);
}

/* ---- On any node ---- */

static long ask(struct thread *thread, struct futex_request request)
{
    if (transport_node != 0 && request.verb != WAKE_UNCOUNTED) {
        collective_rpc(thread, 0, TRANSPORT_FUTEX, &request, sizeof request);
        return (long)thread->reply[0];
    }
    long answer = 0;
    request.header.slot = thread->slot;
    transport_progress_lock();
    if (transport_node == 0)
        answer = serve(thread, 0, &request);
    else
        transport_link_send(0, TRANSPORT_FUTEX, &request, sizeof request, NULL, 0);
    transport_progress_unlock();
    return answer;
}

static bool is_mapped(uintptr_t key, int protection)
{
    transport_progress_lock();
    const struct coherence_mapping *mapping = coherence_map_at(&coherence_mappings, key);
    bool found = mapping && (mapping->protection & protection) == protection;
    transport_progress_unlock();
    return found;
}

bool collective_futex_is_shared(uintptr_t key)
{
    return is_mapped(key, PROT_NONE);
}

static bool is_readable(uintptr_t key)
{
    char probe;
    return arch_copy_checked(&probe, (const void *)collective_futex_word(key), 1) == 0;
}

/* The read finds a word that lies past the end of a mapped file. */
bool collective_futex_is_writable(uintptr_t key)
{
    return is_mapped(key, PROT_WRITE) && is_readable(key);
}

long collective_futex_compare(uintptr_t key, uint32_t seen)
{
    /* The word itself is read atomically, since a checked copy might tear it. */
    if (!is_readable(key))
        return -EFAULT;
    return atomic_load(collective_futex_word(key)) == seen ? 0 : -EAGAIN;
}

static long sleep_in_queue(struct thread *thread, struct futex_request join, uint32_t seen,
                           struct transport_wait_limits patience)
{
    long result = collective_futex_compare(join.key, seen);
    if (result)
        return result;
    coherence_release_holds(&thread->coherence);
    uint32_t before = atomic_load(&thread->futex_event);
    ask(thread, join);
    result = collective_futex_compare(join.key, seen);
    coherence_release_holds(&thread->coherence);
    if (result)
        return ask(thread, (struct futex_request){.verb = WITHDRAW}) ? result : 0;

    patience.interrupted = &thread->interrupted;
    while (result == 0) {
        uint32_t now = atomic_load(&thread->futex_event);
        if ((now ^ before) >= JOB_EVENT_STEP)
            return 0;
        result = transport_progress_await(&thread->futex_event, now, &patience);
        /* The library's own signals end no wait. */
        if (result == -EAGAIN || (result == -EINTR && !atomic_load(&thread->interrupted)))
            result = 0;
    }
    /* If a waker has dequeued the thread first, the wait must report that wake-up, or it would be lost. */
    return ask(thread, (struct futex_request){.verb = LEAVE}) ? result : 0;
}

long collective_futex_wait(struct thread *thread, uintptr_t key, uint32_t seen, uint32_t bits,
                           struct transport_wait_limits patience)
{
    return sleep_in_queue(thread, (struct futex_request){.verb = JOIN, .key = key, .bits = bits}, seen,
                          patience);
}

long collective_futex_wake(struct thread *thread, uintptr_t key, uint32_t count, uint32_t bits, bool counted)
{
    coherence_release_holds(&thread->coherence);
    return ask(thread,
               (struct futex_request){
                   .verb = counted ? WAKE : WAKE_UNCOUNTED, .key = key, .count = count, .bits = bits});
}

/* ---- At home ---- */

long collective_futex_wake_any(struct thread *thread, uintptr_t key, uint32_t count)
{
    if (collective_futex_is_shared(key))
        return collective_futex_wake(thread, key, count, FUTEX_BITSET_MATCH_ANY, true);
    return ARCH_SYSCALL(SYS_futex, collective_futex_word(key), collective_futex_operation(key, FUTEX_WAKE),
                        count);
}

long collective_futex_wait_for_requeue(struct thread *thread, uintptr_t key, uint32_t seen, uintptr_t mutex,
                                       struct transport_wait_limits patience)
{
    struct futex_request join = {.verb = JOIN, .key = key, .mutex = mutex, .bits = FUTEX_BITSET_MATCH_ANY};
    return sleep_in_queue(thread, join, seen, patience);
}

long collective_futex_requeue(const struct collective_requeue *requeue)
{
    /* The word cannot be read under the lock, since that may fault. So sleepers that join later are left
     * alone. */
    transport_progress_lock();
    uint64_t last = last_sequence;
    transport_progress_unlock();
    long result = requeue->seen ? collective_futex_compare(requeue->from, *requeue->seen) : 0;
    if (result)
        return result;
    transport_progress_lock();
    struct thread_sleeper *each = queue_of(requeue->from)->first;
    for (struct thread_sleeper *next; each && each->sequence <= last; each = next) {
        next = each->next;
        if (each->key != requeue->from)
            continue;
        if (result == (long)requeue->to_wake + requeue->to_move)
            break;
        if (each->mutex != requeue->mutex) {
            result = -EINVAL;
            break;
        }
        if (result++ < requeue->to_wake) {
            wake_sleeper(each, FUTEX_BITSET_MATCH_ANY);
        } else {
            dequeue(each);
            each->key = requeue->to;
            enqueue(each);
        }
    }
    transport_progress_unlock();
    return result;
}

void collective_futex_join(struct thread *thread, unsigned index, uintptr_t key)
{
    transport_progress_lock();
    thread->sleepers[index] = (struct thread_sleeper){
        .thread = thread, .key = key, .bits = FUTEX_BITSET_MATCH_ANY, .node = IN_VECTOR};
    enqueue(&thread->sleepers[index]);
    transport_progress_unlock();
}

bool collective_futex_leave(struct thread *thread, unsigned index, bool slept)
{
    transport_progress_lock();
    bool queued = leave(&thread->sleepers[index], slept);
    transport_progress_unlock();
    return queued;
}
