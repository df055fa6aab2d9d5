/* futex(2) and the futex2 calls, between nodes and on each kind of memory. */
#include <limits.h>
#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "cases.h"

enum {
    LOCK_PI2 = 13,
    WAITV = 449,
    WAKE2 = 454,
    WAIT2 = 455,
    REQUEUE2 = 456,
    U32 = 2
};

struct waiter {
    uint64_t seen, address;
    uint32_t flags, reserved;
};

static uint32_t *first, *second;
static int private_flag;

static long futex(void *word, int operation, long value, long more, void *other, long third)
{
    return syscall(SYS_futex, word, operation | private_flag, value, more, other, third);
}

/* Moving sleepers to where they are counts them. */
static void await_sleepers(uint32_t *word, long count)
{
    while (futex(word, FUTEX_REQUEUE, 0, INT_MAX, word, 0) != count)
        nap_ms(1);
}

/* `run` gets two zeroed words, in private and shared memory, and is told whether they are of one kind. */
static void on_each_memory(void (*run)(bool alike))
{
    for (int kinds = 0; kinds < 5; kinds++) {
        AWAY
        {
            first = (void *)map_with(PAGE, PROT_READ | PROT_WRITE,
                                     MAP_ANONYMOUS | (kinds & 1 ? MAP_SHARED : MAP_PRIVATE), -1);
            second = (void *)map_with(PAGE, PROT_READ | PROT_WRITE,
                                      MAP_ANONYMOUS | (kinds & 2 ? MAP_SHARED : MAP_PRIVATE), -1);
            private_flag = kinds == 4 ? FUTEX_PRIVATE_FLAG : 0;
        }
        BARRIER();
        run(kinds != 1 && kinds != 2);
    }
}

static void wake_op_on(bool alike)
{
    (void)alike;
    int me = omp_get_thread_num();
    if (me != 1) {
        CHECK_EQUAL(futex(me ? second : first, FUTEX_WAIT, 0, 0, NULL, 0), 0);
        return;
    }
    await_sleepers(first, 1);
    await_sleepers(second, 1);
    CHECK_EQUAL(futex(first, FUTEX_WAKE_OP, 1, 1, second, FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_NE, 0)), 1);
    CHECK_EQUAL(futex(first, FUTEX_WAKE_OP, 1, 1, second, FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_GT, -1)), 1);
    static const struct {
        int operation, operand;
        uint32_t gives;
    } steps[] = {{FUTEX_OP_SET, 6, 6},
                 {FUTEX_OP_ADD, -8, -2U},
                 {FUTEX_OP_ANDN, 6, -8U},
                 {FUTEX_OP_XOR, -1, 7U},
                 {FUTEX_OP_OR | FUTEX_OP_OPARG_SHIFT, 20, 0x100007}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        long encoded = FUTEX_OP((unsigned)steps[i].operation, steps[i].operand, FUTEX_OP_CMP_EQ, 0);
        CHECK_EQUAL(futex(first, FUTEX_WAKE_OP, 1, 1, second, encoded), 0);
        CHECK_EQUAL(*second, steps[i].gives);
    }
    CHECK_ERROR(futex(first, FUTEX_WAKE_OP, 1, 1, second, FUTEX_OP(7, 0, 0, 0)), ENOSYS);
    CHECK_EQUAL(mprotect(second, PAGE, PROT_READ), 0);
    CHECK_ERROR(futex(first, FUTEX_WAKE_OP, 1, 1, second, 0), EFAULT);
}

static void wake_op(void)
{
    on_each_memory(wake_op_on);
}

static void requeue_on(bool alike)
{
    if (omp_get_thread_num() != 0) {
        CHECK_EQUAL(futex(first, FUTEX_WAIT, 0, 0, NULL, 0), 0);
        return;
    }
    await_sleepers(first, 2);
    CHECK_ERROR(futex(first, FUTEX_CMP_REQUEUE, 0, 1, second, 1), EAGAIN);
    CHECK_ERROR(futex(first, FUTEX_CMP_REQUEUE, -1, 1, second, 0), EINVAL);
    CHECK_EQUAL(futex(first, FUTEX_CMP_REQUEUE, 0, 1, second, 0), 1);
    CHECK_EQUAL(futex(first, FUTEX_CMP_REQUEUE, INT_MAX, INT_MAX, second, 0), 1);
    CHECK_EQUAL(futex(first, FUTEX_WAKE, 1, 0, NULL, 0), 0);
    /* Between two kinds of memory the sleeper may have woken early. */
    CHECK(futex(second, FUTEX_WAKE, 2, 0, NULL, 0) == 1 || !alike);
}

static void requeue(void)
{
    on_each_memory(requeue_on);
}

static void bitsets_on(bool alike)
{
    (void)alike;
    int me = omp_get_thread_num();
    if (me != 1) {
        CHECK_EQUAL(futex(first, FUTEX_WAIT_BITSET, 0, 0, NULL, 1 << me), 0);
        return;
    }
    await_sleepers(first, 2);
    CHECK_EQUAL(futex(first, FUTEX_WAKE_BITSET, 2, 0, NULL, 2), 0);
    CHECK_EQUAL(syscall(SYS_futex, first, FUTEX_WAKE | (private_flag ^ FUTEX_PRIVATE_FLAG), 2), 0);
    CHECK_EQUAL(futex(first, FUTEX_WAKE_BITSET, 2, 0, NULL, 6), 1);
    CHECK_EQUAL(futex(first, FUTEX_WAKE, 0, 0, NULL, 0), 1);
}

static void bitsets(void)
{
    on_each_memory(bitsets_on);
}

static void errors_on(bool alike)
{
    (void)alike;
    if (omp_get_thread_num() != LAST)
        return;
    struct timespec brief = {.tv_nsec = 1000}, bad = {.tv_nsec = -1}, past = after_ms(CLOCK_REALTIME, 0);
    CHECK_ERROR(futex(first, FUTEX_WAIT, 1, 0, NULL, 0), EAGAIN);
    CHECK_ERROR(futex(first, FUTEX_WAIT, 0, (long)&brief, NULL, 0), ETIMEDOUT);
    CHECK_ERROR(futex(first, FUTEX_WAIT, 0, (long)&bad, NULL, 0), EINVAL);
    CHECK_ERROR(futex(first, FUTEX_WAIT, 0, 8, NULL, 0), EFAULT);
    CHECK_ERROR(futex(first, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, (long)&past, NULL, 1), ETIMEDOUT);
    CHECK_ERROR(futex(first, FUTEX_WAIT_REQUEUE_PI, 0, (long)&brief, second, 0), ETIMEDOUT);
    CHECK_ERROR(futex(first, FUTEX_WAIT_REQUEUE_PI, 0, 0, first, 0), EINVAL);
    CHECK_ERROR(futex(first, FUTEX_CMP_REQUEUE_PI, 2, 0, second, 0), EINVAL);
    CHECK_ERROR(futex(first, FUTEX_WAIT_BITSET, 0, 0, NULL, 0), EINVAL);
    CHECK_ERROR(futex((char *)first + 1, FUTEX_WAKE, 1, 0, NULL, 0), EINVAL);
    CHECK_ERROR(futex(first, FUTEX_REQUEUE, 1, 1, (char *)second + 2, 0), EINVAL);
    CHECK_ERROR(futex(first, FUTEX_WAKE | FUTEX_CLOCK_REALTIME, 1, 0, NULL, 0), ENOSYS);
    CHECK_ERROR(futex(first, 100, 0, 0, NULL, 0), ENOSYS);
    CHECK_ERROR(futex(first, FUTEX_UNLOCK_PI, 0, 0, NULL, 0), EPERM);
    CHECK(futex(first, FUTEX_TRYLOCK_PI, 0, 0, NULL, 0) == 0 && *first == (uint32_t)gettid());
    CHECK_ERROR(futex(first, FUTEX_LOCK_PI, 0, 0, NULL, 0), EDEADLK);
    CHECK(futex(first, FUTEX_UNLOCK_PI, 0, 0, NULL, 0) == 0 && *first == 0);
    /* No thread has this id. */
    *first = FUTEX_TID_MASK;
    CHECK_ERROR(futex(first, FUTEX_LOCK_PI, 0, 0, NULL, 0), ESRCH);
}

static void errors(void)
{
    on_each_memory(errors_on);
}

static void requeue_pi_on(bool alike)
{
    (void)alike;
    static int passed;
    if (omp_get_thread_num() != 1) {
        CHECK_EQUAL(futex(first, FUTEX_WAIT_REQUEUE_PI, 0, 0, second, 0), 0);
        CHECK_EQUAL(*second & FUTEX_TID_MASK, gettid());
        passed++;
        CHECK_EQUAL(futex(second, FUTEX_UNLOCK_PI, 0, 0, NULL, 0), 0);
    } else {
        CHECK_EQUAL(futex(second, FUTEX_LOCK_PI, 0, 0, NULL, 0), 0);
        passed = 0;
        for (long moved = 0, more; moved < 2; moved += more, nap_ms(1))
            CHECK((more = futex(first, FUTEX_CMP_REQUEUE_PI, 1, INT_MAX, second, 0)) >= 0);
        CHECK(passed == 0 && futex(second, FUTEX_UNLOCK_PI, 0, 0, NULL, 0) == 0);
    }
    AT_HOME CHECK(passed == 2 && *second == 0);
}

static void requeue_pi(void)
{
    on_each_memory(requeue_pi_on);
}

/* Only the kernel's chain of owners, along which it lends priority, can find this. */
static void deadlock_on(bool alike)
{
    (void)alike;
    static int found;
    int me = omp_get_thread_num();
    uint32_t *own = me ? first : second, *other = me ? second : first;
    if (me == 1)
        found = 0;
    else
        CHECK_EQUAL(futex(own, FUTEX_LOCK_PI, 0, 0, NULL, 0), 0);
    BETWEEN
    {
        struct timespec soon = after_ms(CLOCK_REALTIME, 1);
        CHECK_ERROR(futex(first, FUTEX_TRYLOCK_PI, 0, 0, NULL, 0), EAGAIN);
        CHECK_ERROR(futex(first, FUTEX_LOCK_PI, 0, (long)&soon, NULL, 0), ETIMEDOUT);
        soon = after_ms(CLOCK_MONOTONIC, 1);
        CHECK(futex(first, LOCK_PI2, 0, (long)&soon, NULL, 0) && (errno == ETIMEDOUT || errno == ENOSYS));
    }
    BARRIER();
    if (me != 1) {
        if (futex(other, FUTEX_LOCK_PI, 0, 0, NULL, 0) == 0)
            CHECK_EQUAL(futex(other, FUTEX_UNLOCK_PI, 0, 0, NULL, 0), 0);
        else
            __atomic_fetch_add(&found, errno == EDEADLK, __ATOMIC_RELAXED);
        CHECK_EQUAL(futex(own, FUTEX_UNLOCK_PI, 0, 0, NULL, 0), 0);
    }
    AT_HOME CHECK(found > 0);
}

static void deadlock(void)
{
    on_each_memory(deadlock_on);
}

static bool has_call(long number)
{
    return syscall(number, 0, 0, 0, 0, 0, 0) == -1 && errno == EINVAL;
}

static void vectors_on(bool alike)
{
    (void)alike;
    struct waiter both[] = {{0, (uintptr_t)first, U32 | private_flag, 0},
                            {0, (uintptr_t)second, U32 | private_flag, 0}};
    for (int index = 0; index < 2; index++) {
        AWAY CHECK_EQUAL(syscall(WAITV, both, 2, 0, NULL, 0), index);
        while (omp_get_thread_num() == 1 && futex(index ? second : first, FUTEX_WAKE, 1, 0, NULL, 0) != 1)
            nap_ms(1);
    }
    AWAY
    {
        struct timespec soon = after_ms(CLOCK_MONOTONIC, 1);
        CHECK_ERROR(syscall(WAITV, both, 2, 0, &soon, CLOCK_MONOTONIC), ETIMEDOUT);
        CHECK_ERROR(syscall(WAITV, both, 2, 0, &soon, CLOCK_BOOTTIME), EINVAL);
        both[1].seen = 1;
        CHECK_ERROR(syscall(WAITV, both, 2, 0, NULL, 0), EAGAIN);
        CHECK_EQUAL(futex(first, FUTEX_WAKE, 1, 0, NULL, 0), 0);
    }
}

static void futex2_on(bool alike)
{
    long flags = U32 | private_flag;
    struct waiter both[] = {{0, (uintptr_t)first, flags, 0}, {0, (uintptr_t)second, flags, 0}};
    if (omp_get_thread_num() != 0) {
        CHECK_ERROR(syscall(WAIT2, first, 1L, 1L, flags, NULL, 0), EAGAIN);
        CHECK_ERROR(syscall(WAIT2, first, 0L, 1L, 0L, NULL, 0), EINVAL);
        CHECK_EQUAL(syscall(WAIT2, first, 0L, 1L, flags, NULL, 0), 0);
        return;
    }
    await_sleepers(first, 2);
    CHECK(syscall(WAKE2, first, 1L, 0, flags) == 0 && syscall(WAKE2, first, 2L, 1, flags) == 0);
    CHECK_EQUAL(syscall(REQUEUE2, both, 0, 1, 1), 2);
    CHECK(syscall(WAKE2, second, 1L, 2, flags) == 1 || !alike);
}

static void newer_calls(void)
{
    if (has_call(WAITV))
        on_each_memory(vectors_on);
    if (has_call(WAIT2))
        on_each_memory(futex2_on);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(wake_op),    CASE(requeue),  CASE(bitsets),     CASE(errors),
        CASE(requeue_pi), CASE(deadlock), CASE(newer_calls),
    };
    return RUN_CASES(cases);
}
