#include "node/collective/pi_futex.h"

#include "common/freestanding/freestanding.h"
#include "node/collective/futex.h"

enum {
    LOCK_PI2 = 13 /* newer than some libc's headers */
};

/* While one exists, its word has FUTEX_WAITERS, so every lock and unlock comes here. */
struct proxy {
    _Atomic uint32_t *word;
    _Atomic uint32_t stand_in;
    unsigned users;
};

/* Held while shared memory is touched, so no message handler takes it. */
static struct freestanding_lock lock;
static struct proxy proxies[THREAD_MAX_SLOTS];
static unsigned proxy_count; /* the rest are unused */

static struct proxy *find_proxy(const _Atomic uint32_t *word)
{
    for (unsigned i = 0; i < proxy_count; i++)
        if (proxies[i].word == word)
            return &proxies[i];
    return NULL;
}

static struct proxy *make_proxy(_Atomic uint32_t *word, uint32_t owner)
{
    struct proxy *proxy = find_proxy(NULL);
    if (!proxy)
        proxy = &proxies[proxy_count++];
    *proxy = (struct proxy){.word = word, .stand_in = owner};
    return proxy;
}

static void drop_proxy(struct proxy *proxy)
{
    proxy->word = NULL;
    while (proxy_count && !proxies[proxy_count - 1].word)
        proxy_count--;
}

static long lock_in_kernel(struct thread *thread, uintptr_t key, const struct transport_patience *patience)
{
    int operation = !patience                                    ? FUTEX_TRYLOCK_PI
                    : patience->deadline && !patience->real_time ? LOCK_PI2
                                                                 : FUTEX_LOCK_PI;
    return thread_block(thread, SYS_futex,
                        (long[ARCH_RAW_ARGUMENTS]){(long)collective_futex_word(key),
                                                   collective_futex_operation(key, operation), 0,
                                                   patience ? (long)patience->deadline : 0});
}

/* With `lock`. Returns NULL if the mutex was free, and is now the thread's. */
static struct proxy *take_or_join(const struct thread *thread, _Atomic uint32_t *word)
{
    struct proxy *proxy = find_proxy(word);
    for (uint32_t seen = atomic_load(word); !proxy;) {
        uint32_t owner = seen & FUTEX_TID_MASK;
        uint32_t wanted =
            owner ? seen | FUTEX_WAITERS : (seen & FUTEX_OWNER_DIED) | (uint32_t)thread->home_tid;
        if (!atomic_compare_exchange_strong(word, &seen, wanted))
            continue;
        if (!owner)
            return NULL;
        proxy = make_proxy(word, owner);
    }
    proxy->users++;
    return proxy;
}

long collective_pi_futex_lock(struct thread *thread, uintptr_t key, const struct transport_patience *patience)
{
    _Atomic uint32_t *word = collective_futex_word(key);
    if (!collective_futex_is_shared(key))
        return lock_in_kernel(thread, key, patience);
    if (!collective_futex_is_writable(key))
        return -EFAULT;
    freestanding_lock(&lock);
    bool owns = (atomic_load(word) & FUTEX_TID_MASK) == (uint32_t)thread->home_tid;
    struct proxy *proxy = owns ? NULL : take_or_join(thread, word);
    freestanding_unlock(&lock);
    if (!proxy)
        return owns ? -EDEADLK : 0;

    long result = lock_in_kernel(thread, (uintptr_t)&proxy->stand_in, patience);
    freestanding_lock(&lock);
    uint32_t seen = atomic_load(word);
    if (result == 0) {
        uint32_t died = (seen | atomic_load(&proxy->stand_in)) & FUTEX_OWNER_DIED;
        atomic_store(word, (uint32_t)thread->home_tid | FUTEX_WAITERS | died);
    }
    if (--proxy->users == 0) {
        /* It was unlocked for waiters that have all given up. */
        if (result && !(seen & FUTEX_TID_MASK))
            atomic_store(word, seen & FUTEX_OWNER_DIED);
        drop_proxy(proxy);
    }
    freestanding_unlock(&lock);
    return result;
}

static long release(const struct thread *thread, uintptr_t key, uint32_t mark)
{
    _Atomic uint32_t *word = collective_futex_word(key);
    if (!collective_futex_is_writable(key))
        return -EFAULT;
    freestanding_lock(&lock);
    struct proxy *proxy = find_proxy(word);
    long result = (atomic_load(word) & FUTEX_TID_MASK) == (uint32_t)thread->home_tid ? 0 : -EPERM;
    if (result == 0 && proxy) {
        ARCH_RAW(SYS_futex, &proxy->stand_in, FUTEX_UNLOCK_PI_PRIVATE);
        mark |= FUTEX_WAITERS;
    }
    /* The next owner writes its own name. */
    if (result == 0)
        atomic_store(word, mark);
    freestanding_unlock(&lock);
    return result;
}

long collective_pi_futex_unlock(struct thread *thread, uintptr_t key)
{
    return release(thread, key, 0);
}

void collective_pi_futex_abandon(struct thread *thread, uintptr_t key)
{
    release(thread, key, FUTEX_OWNER_DIED);
}
