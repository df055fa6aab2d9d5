#include "node/syscall/futex.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/collective/futex.h"
#include "node/collective/pi_futex.h"
#include "node/thread/uaccess.h"

enum {
    /* Newer than some libc's headers. */
    LOCK_PI2 = 13,
    WORD_OF_32_BITS = 2,
    /* An address that the kernel refuses, once it has accepted the operation. */
    MISALIGNED = 1
};

/* The kernel's struct futex_waitv. */
struct waiter {
    uint64_t seen, address;
    uint32_t flags, reserved;
};

static uintptr_t key_of(uint64_t address, uint64_t flags)
{
    return address | (flags & FUTEX_PRIVATE_FLAG ? 0 : COLLECTIVE_FUTEX_PUBLIC);
}

static bool is_aligned(uint64_t address)
{
    return address % sizeof(uint32_t) == 0;
}

static long wait_any(struct thread *thread, uintptr_t key, uint32_t seen, uint32_t bits,
                     struct transport_wait_limits patience)
{
    if (collective_futex_is_shared(key))
        return collective_futex_wait(thread, key, seen, bits, patience);
    long operation =
        collective_futex_operation(key, FUTEX_WAIT_BITSET | (patience.real_time ? FUTEX_CLOCK_REALTIME : 0));
    return thread_block(
        thread, SYS_futex,
        (long[]){(long)collective_futex_word(key), operation, seen, (long)patience.deadline, 0, bits});
}

/* A sleeper cannot be requeued between our queues and the kernel's. But it must tolerate spurious wake-ups,
 * so it is woken instead. A sleeper of FUTEX_WAIT_REQUEUE_PI is always woken, and then locks the mutex
 * itself. */
static long requeue_any(struct collective_requeue requeue)
{
    bool ours = collective_futex_is_shared(requeue.from);
    bool crosses =
        ours != collective_futex_is_shared(requeue.to) || (!ours && (requeue.from ^ requeue.to) % 2);
    if (crosses || requeue.mutex) {
        requeue.to_wake = BASE_MIN(requeue.to_wake + requeue.to_move, INT32_MAX);
        requeue.to_move = 0;
        requeue.to = requeue.from;
    }
    if (ours)
        return collective_futex_requeue(&requeue);
    return ARCH_SYSCALL(
        SYS_futex, collective_futex_word(requeue.from),
        collective_futex_operation(requeue.from, requeue.seen ? FUTEX_CMP_REQUEUE : FUTEX_REQUEUE),
        requeue.to_wake, requeue.to_move, collective_futex_word(requeue.to),
        requeue.seen ? *requeue.seen : 0);
}

/* ---- futex(2) ---- */

struct call {
    int command;
    uintptr_t key, other;
    uint32_t value, second, third;
    struct transport_wait_limits patience;
};

static int32_t signed_field(uint32_t encoded, unsigned shift)
{
    return (int32_t)(encoded << (20 - shift)) >> 20;
}

/* Returns whether the old value passes the comparison, or -errno. */
static long operate(_Atomic uint32_t *word, uint32_t encoded)
{
    uint32_t operand = (uint32_t)signed_field(encoded, 12);
    if (encoded >> 28 & FUTEX_OP_OPARG_SHIFT)
        operand = UINT32_C(1) << operand % 32;
    int32_t old, limit = signed_field(encoded, 0);
    switch (encoded >> 28 & ~FUTEX_OP_OPARG_SHIFT) {
    case FUTEX_OP_SET:
        old = (int32_t)atomic_exchange(word, operand);
        break;
    case FUTEX_OP_ADD:
        old = (int32_t)atomic_fetch_add(word, operand);
        break;
    case FUTEX_OP_OR:
        old = (int32_t)atomic_fetch_or(word, operand);
        break;
    case FUTEX_OP_ANDN:
        old = (int32_t)atomic_fetch_and(word, ~operand);
        break;
    case FUTEX_OP_XOR:
        old = (int32_t)atomic_fetch_xor(word, operand);
        break;
    default:
        return -ENOSYS;
    }
    const bool passes[] = {[FUTEX_OP_CMP_EQ] = old == limit,  [FUTEX_OP_CMP_NE] = old != limit,
                           [FUTEX_OP_CMP_LT] = old < limit,   [FUTEX_OP_CMP_LE] = old <= limit,
                           [FUTEX_OP_CMP_GT] = (old > limit), [FUTEX_OP_CMP_GE] = old >= limit};
    uint32_t comparison = encoded >> 24 & 15;
    return comparison < BASE_COUNT(passes) ? passes[comparison] : -ENOSYS;
}

/* Linux wakes one sleeper even when it is asked for none. */
static uint32_t at_least_one(uint32_t count)
{
    return (int32_t)count > 0 ? count : 1;
}

static long wake_with_operation(struct thread *thread, const struct call *call)
{
    static const uint32_t unwatched;
    _Atomic uint32_t *word = collective_futex_word(call->other);
    long second;
    if (!collective_futex_is_shared(call->other))
        second = ARCH_SYSCALL(SYS_futex, &unwatched, collective_futex_operation(call->other, FUTEX_WAKE_OP),
                              1, call->second, word, call->third);
    else
        second = collective_futex_is_writable(call->other) ? operate(word, call->third) : -EFAULT;
    if (second < 0)
        return second;
    long first = collective_futex_wake_any(thread, call->key, at_least_one(call->value));
    if (first >= 0 && second && collective_futex_is_shared(call->other))
        second = collective_futex_wake_any(thread, call->other, at_least_one(call->second));
    return first < 0 ? first : second < 0 ? second : first + second;
}

static long wait_then_lock(struct thread *thread, const struct call *call)
{
    if (call->key == call->other)
        return -EINVAL;
    long result =
        collective_futex_is_shared(call->key)
            ? collective_futex_wait_for_requeue(thread, call->key, call->value, call->other, call->patience)
            : wait_any(thread, call->key, call->value, FUTEX_BITSET_MATCH_ANY, call->patience);
    if (result)
        return result == -EINTR ? ARCH_SYSCALL_RESTART : result;
    result = collective_pi_futex_lock(thread, call->other, &call->patience);
    return result == ARCH_SYSCALL_RESTART ? -EAGAIN : result;
}

static long requeue(const struct call *call)
{
    bool to_mutex = call->command == FUTEX_CMP_REQUEUE_PI;
    if ((int32_t)(call->value | call->second) < 0 ||
        (to_mutex && (call->value != 1 || call->key == call->other)))
        return -EINVAL;
    return requeue_any(
        (struct collective_requeue){.from = call->key,
                                    .to = call->other,
                                    .to_wake = call->value,
                                    .to_move = call->second,
                                    .seen = call->command == FUTEX_REQUEUE ? NULL : &call->third,
                                    .mutex = to_mutex ? call->other : 0});
}

static long perform(struct thread *thread, const struct call *call)
{
    bool has_bits = call->command == FUTEX_WAIT_BITSET || call->command == FUTEX_WAKE_BITSET;
    uint32_t bits = has_bits ? call->third : FUTEX_BITSET_MATCH_ANY;
    if (!bits)
        return -EINVAL;
    switch (call->command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return collective_futex_wait(thread, call->key, call->value, bits, call->patience);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return collective_futex_wake(thread, call->key, at_least_one(call->value), bits, true);
    case FUTEX_WAKE_OP:
        return wake_with_operation(thread, call);
    case FUTEX_LOCK_PI:
    case LOCK_PI2:
        return collective_pi_futex_lock(thread, call->key, &call->patience);
    case FUTEX_TRYLOCK_PI:
        return collective_pi_futex_lock(thread, call->key, NULL);
    case FUTEX_UNLOCK_PI:
        return collective_pi_futex_unlock(thread, call->key);
    case FUTEX_WAIT_REQUEUE_PI:
        return wait_then_lock(thread, call);
    default:
        return requeue(call);
    }
}

enum {
    KNOWN = 1,
    ANYWHERE = 2, /* away from home too */
    TIMED = 4,
    ANY_CLOCK = 8,
    TWO_WORDS = 16
};

static unsigned traits_of(int operation)
{
    static const uint8_t traits[] = {
        [FUTEX_WAIT] = KNOWN | ANYWHERE | TIMED,
        [FUTEX_WAKE] = KNOWN | ANYWHERE,
        [FUTEX_REQUEUE] = KNOWN | TWO_WORDS,
        [FUTEX_CMP_REQUEUE] = KNOWN | TWO_WORDS,
        [FUTEX_WAKE_OP] = KNOWN | TWO_WORDS,
        [FUTEX_LOCK_PI] = KNOWN | TIMED,
        [FUTEX_UNLOCK_PI] = KNOWN,
        [FUTEX_TRYLOCK_PI] = KNOWN,
        [FUTEX_WAIT_BITSET] = KNOWN | ANYWHERE | TIMED | ANY_CLOCK,
        [FUTEX_WAKE_BITSET] = KNOWN | ANYWHERE,
        [FUTEX_WAIT_REQUEUE_PI] = KNOWN | TIMED | ANY_CLOCK | TWO_WORDS,
        [FUTEX_CMP_REQUEUE_PI] = KNOWN | TWO_WORDS,
        [LOCK_PI2] = KNOWN | TIMED | ANY_CLOCK,
    };
    unsigned command = (unsigned)operation & ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME);
    return command < BASE_COUNT(traits) ? traits[command] : 0;
}

/* Ends the job if the kernel knows the operation, since a caller that relies on it would hang on ENOSYS. */
static long refuse(int operation)
{
    if (ARCH_SYSCALL(SYS_futex, MISALIGNED, operation, 0, NULL, MISALIGNED, 0) != -ENOSYS)
        freestanding_fatal(
            "the program uses futex operation %d, which does not work across nodes; use one node", operation);
    return -ENOSYS;
}

static long call_on_words(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS],
                          unsigned traits, bool shared)
{
    int operation = (int)arguments[1];
    struct timespec time;
    struct call call = {.command = operation & ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME),
                        .key = key_of(arguments[0], operation),
                        .other = key_of(arguments[4], operation),
                        .value = (uint32_t)arguments[2],
                        .second = (uint32_t)arguments[3],
                        .third = (uint32_t)arguments[5]};
    call.patience.real_time = call.command == FUTEX_LOCK_PI || (operation & FUTEX_CLOCK_REALTIME);
    if ((traits & TIMED) && arguments[3]) {
        long result = thread_get_time(&time, arguments[3]);
        if (result)
            return result;
        call.patience.deadline = &time;
    }
    if (!shared && !((traits & TWO_WORDS) && collective_futex_is_shared(call.other)))
        return thread_block(thread, SYS_futex,
                            (long[]){arguments[0], operation, arguments[2],
                                     call.patience.deadline ? (long)&time : arguments[3], arguments[4],
                                     arguments[5]});
    if ((operation & FUTEX_CLOCK_REALTIME) && !(traits & ANY_CLOCK))
        return -ENOSYS;
    if (!is_aligned(arguments[0]) || ((traits & TWO_WORDS) && !is_aligned(arguments[4])))
        return -EINVAL;
    if (call.command == FUTEX_WAIT && call.patience.deadline)
        time = arch_timespec(arch_now_ns() + thread_time_ns(time));
    return perform(thread, &call);
}

long syscall_futex(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    unsigned traits = traits_of((int)arguments[1]);
    bool shared = collective_futex_is_shared((uintptr_t)arguments[0]);
    /* A wait with a time-out is made at home, because its deadline is on the origin's clock. */
    if (transport_node != 0 && (!shared || !(traits & ANYWHERE) || ((traits & TIMED) && arguments[3])))
        return THREAD_NOT_EMULATED;
    return traits ? call_on_words(thread, arguments, traits, shared) : refuse((int)arguments[1]);
}

/* ---- The futex2 calls ---- */

/* NUMA-aware words are refused, as by kernels before 6.16. */
static bool is_valid(const struct waiter *waiter)
{
    return (waiter->flags & ~FUTEX_PRIVATE_FLAG) == WORD_OF_32_BITS && !waiter->reserved &&
           waiter->seen <= UINT32_MAX && is_aligned(waiter->address);
}

static long read_waiters(struct waiter *waiters, long given, unsigned count)
{
    if (!given || count == 0 || count > THREAD_MAX_FUTEXES)
        return -EINVAL;
    if (thread_get_user(waiters, given, count * sizeof *waiters))
        return -EFAULT;
    for (unsigned i = 0; i < count; i++)
        if (!is_valid(&waiters[i]))
            return -EINVAL;
    return 0;
}

static long read_deadline(struct transport_wait_limits *patience, struct timespec *time, long given,
                          clockid_t clock)
{
    *patience = (struct transport_wait_limits){.deadline = given ? time : NULL,
                                               .real_time = given && clock == CLOCK_REALTIME};
    if (given && clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
        return -EINVAL;
    return given ? thread_get_time(time, given) : 0;
}

/* The kernel waits for its own words, and for the thread's event in place of each shared one. */
static long wait_for_vector(struct thread *thread, const struct waiter *waiters, unsigned count,
                            const struct timespec *deadline, clockid_t clock)
{
    struct waiter given[THREAD_MAX_FUTEXES];
    struct waiter event = {.seen = atomic_load(&thread->vector_event),
                           .address = (uintptr_t)&thread->vector_event,
                           .flags = WORD_OF_32_BITS | FUTEX_PRIVATE_FLAG};
    long result = 0;
    unsigned joined = 0;
    for (; joined < count && result == 0; joined++) {
        uintptr_t key = key_of(waiters[joined].address, waiters[joined].flags);
        given[joined] = collective_futex_is_shared(key) ? event : waiters[joined];
        if (given[joined].address == event.address) {
            collective_futex_join(thread, joined, key);
            result = collective_futex_compare(key, (uint32_t)waiters[joined].seen);
        }
    }
    bool slept = result == 0;
    if (slept)
        result = thread_block(thread, SYSCALL_FUTEX_WAITV,
                              (long[ARCH_SYSCALL_ARGUMENTS]){(long)given, count, 0, (long)deadline, clock});
    long woken = -1;
    for (unsigned i = 0; i < joined; i++)
        if (given[i].address == event.address && !collective_futex_leave(thread, i, slept))
            woken = i;
    return woken < 0 ? result : woken;
}

long syscall_futex2(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    /* Any kernel that has the call refuses these arguments. */
    long result = ARCH_SYSCALL(number, 0);
    if (result != -EINVAL)
        return result;
    struct waiter waiters[THREAD_MAX_FUTEXES];
    struct transport_wait_limits patience;
    struct timespec time;
    if (number == SYSCALL_FUTEX_WAITV) {
        unsigned count = (unsigned)arguments[1];
        result = (unsigned)arguments[2] ? -EINVAL : read_waiters(waiters, arguments[0], count);
        if (result == 0)
            result = read_deadline(&patience, &time, arguments[3], (clockid_t)arguments[4]);
        return result ? result
                      : wait_for_vector(thread, waiters, count, patience.deadline, (clockid_t)arguments[4]);
    }
    if (number == SYSCALL_FUTEX_REQUEUE) {
        bool valid = !(unsigned)arguments[1] && (int)(arguments[2] | arguments[3]) >= 0;
        result = valid ? read_waiters(waiters, arguments[0], 2) : -EINVAL;
        return result ? result
                      : requeue_any(
                            (struct collective_requeue){.from = key_of(waiters[0].address, waiters[0].flags),
                                                        .to = key_of(waiters[1].address, waiters[1].flags),
                                                        .to_wake = (uint32_t)arguments[2],
                                                        .to_move = (uint32_t)arguments[3],
                                                        .seen = &(uint32_t){waiters[0].seen}});
    }
    bool waits = number == SYSCALL_FUTEX_WAIT;
    struct waiter word = {
        .seen = waits ? arguments[1] : 0, .address = arguments[0], .flags = (uint32_t)arguments[3]};
    uint64_t bits = arguments[waits ? 2 : 1];
    uintptr_t key = key_of(word.address, word.flags);
    if (!waits && !collective_futex_is_shared(key))
        return ARCH_SYSCALL(number, arguments[0], arguments[1], arguments[2], arguments[3]);
    if (!is_valid(&word) || bits == 0 || bits > UINT32_MAX)
        return -EINVAL;
    if (!waits)
        return collective_futex_wake(thread, key, (int)arguments[2] < 0 ? 1 : (uint32_t)arguments[2],
                                     (uint32_t)bits, true);
    result = read_deadline(&patience, &time, arguments[4], (clockid_t)arguments[5]);
    return result ? result : wait_any(thread, key, (uint32_t)word.seen, (uint32_t)bits, patience);
}
