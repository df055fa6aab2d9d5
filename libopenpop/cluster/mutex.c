#include "cluster/mutex.h"

#include "cluster/futex.h"

/* The lowest bit of a link of the robust list says that the next mutex inherits priority. */
#define LINK_FLAG ((uintptr_t)1)

static bool is_readable(uintptr_t address)
{
    uint32_t word;
    return address % sizeof word == 0 && os_copy_checked(&word, (const void *)address, sizeof word) == 0;
}

static bool is_owner(const struct cluster_thread *thread, uint32_t word)
{
    return (word & FUTEX_TID_MASK) == (uint32_t)thread->home_tid;
}

long cluster_mutex_lock(struct cluster_thread *thread, uintptr_t address, const struct net_patience *patience)
{
    _Atomic uint32_t *word = (_Atomic uint32_t *)address;
    if (!is_readable(address))
        return -EFAULT;
    for (;;) {
        uint32_t seen = atomic_load(word);
        bool taken = seen & FUTEX_TID_MASK;
        if (is_owner(thread, seen))
            return -EDEADLK;
        if (taken && !patience)
            return -EAGAIN;
        /* A new owner cannot know that nobody else waits, so its unlock comes here too. */
        uint32_t wanted = seen | FUTEX_WAITERS | (taken ? 0 : (uint32_t)thread->home_tid);
        if (!atomic_compare_exchange_strong(word, &seen, wanted))
            continue;
        if (!taken)
            return 0;
        long result = cluster_futex_wait(thread, address, wanted, FUTEX_BITSET_MATCH_ANY, *patience);
        if (result && result != -EAGAIN)
            return result == -EINTR ? OS_RAW_RESTART : result;
    }
}

long cluster_mutex_unlock(struct cluster_thread *thread, uintptr_t address)
{
    _Atomic uint32_t *word = (_Atomic uint32_t *)address;
    if (!is_readable(address))
        return -EFAULT;
    if (!is_owner(thread, atomic_load(word)))
        return -EPERM;
    if (atomic_exchange(word, 0) & FUTEX_WAITERS)
        cluster_futex_wake_one(thread, address);
    return 0;
}

static void abandon(struct cluster_thread *thread, uintptr_t address, bool inherits)
{
    _Atomic uint32_t *word = (_Atomic uint32_t *)address;
    if (!is_readable(address))
        return;
    for (uint32_t seen = atomic_load(word); is_owner(thread, seen);) {
        if (!atomic_compare_exchange_strong(word, &seen, (seen & FUTEX_WAITERS) | FUTEX_OWNER_DIED))
            continue;
        /* The kernel hands on the inheriting mutexes that it manages itself. */
        if (!inherits || cluster_futex_is_shared(address))
            cluster_futex_wake_one(thread, address);
        return;
    }
}

static void abandon_entry(struct cluster_thread *thread, const struct robust_list_head *head, uintptr_t link)
{
    if (link & ~LINK_FLAG)
        abandon(thread, (link & ~LINK_FLAG) + (uintptr_t)head->futex_offset, link & LINK_FLAG);
}

void cluster_mutex_abandon_all(struct cluster_thread *thread)
{
    struct robust_list_head head;
    uintptr_t start = 0;
    size_t size = 0;
    OS_RAW(SYS_get_robust_list, 0, &start, &size);
    /* The list's memory may be another thread's by the time that the kernel would read it. */
    OS_RAW(SYS_set_robust_list, NULL, sizeof head);
    if (!start || os_copy_checked(&head, (const void *)start, sizeof head))
        return;
    uintptr_t link = (uintptr_t)head.list.next, next;
    for (int i = 0; i < ROBUST_LIST_LIMIT && (link & ~LINK_FLAG) != start; i++, link = next) {
        /* First, because the next owner rewrites the link. */
        if (os_copy_checked(&next, (const void *)(link & ~LINK_FLAG), sizeof next))
            break;
        abandon_entry(thread, &head, link);
    }
    abandon_entry(thread, &head, (uintptr_t)head.list_op_pending);
}
