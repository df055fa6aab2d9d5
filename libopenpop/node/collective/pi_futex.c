#include "node/collective/pi_futex.h"

#include "common/freestanding/freestanding.h"
#include "node/collective/futex.h"

enum {
    LOCK_PI2 = 13 /* newer than some libc's headers */
};

/* While a shadow exists, the program's word has FUTEX_WAITERS, so every lock and unlock comes here. */
struct shadow {
    _Atomic uint32_t *word;
    _Atomic uint32_t private_word;
    unsigned users;
};

/* Its holder may fault, so no message handler takes it. */
static struct freestanding_lock lock;
static struct shadow shadows[THREAD_MAX_SLOTS];
static unsigned shadow_count; /* the rest are unused */

static struct shadow *find_shadow(const _Atomic uint32_t *word)
{
    for (unsigned i = 0; i < shadow_count; i++)
        if (shadows[i].word == word)
            return &shadows[i];
    return NULL;
}

static struct shadow *make_shadow(_Atomic uint32_t *word, uint32_t owner)
{
    struct shadow *shadow = find_shadow(NULL);
    if (!shadow)
        shadow = &shadows[shadow_count++];
    *shadow = (struct shadow){.word = word, .private_word = owner};
    return shadow;
}

static void drop_shadow(struct shadow *shadow)
{
    shadow->word = NULL;
    while (shadow_count && !shadows[shadow_count - 1].word)
        shadow_count--;
}

static long lock_in_kernel(struct thread *thread, uintptr_t key, const struct transport_wait_limits *patience)
{
    int operation = !patience                                    ? FUTEX_TRYLOCK_PI
                    : patience->deadline && !patience->real_time ? LOCK_PI2
                                                                 : FUTEX_LOCK_PI;
    return thread_block(thread, SYS_futex,
                        (long[ARCH_SYSCALL_ARGUMENTS]){(long)collective_futex_word(key),
                                                       collective_futex_operation(key, operation), 0,
                                                       patience ? (long)patience->deadline : 0});
}

/* With `lock`. Returns NULL if the mutex was free, and is now the thread's. */
static struct shadow *take_or_join(const struct thread *thread, _Atomic uint32_t *word)
{
    struct shadow *shadow = find_shadow(word);
    for (uint32_t seen = atomic_load(word); !shadow;) {
        uint32_t owner = seen & FUTEX_TID_MASK;
        uint32_t wanted =
            owner ? seen | FUTEX_WAITERS : (seen & FUTEX_OWNER_DIED) | (uint32_t)thread->home_tid;
        if (!atomic_compare_exchange_strong(word, &seen, wanted))
            continue;
        if (!owner)
            return NULL;
        shadow = make_shadow(word, owner);
    }
    shadow->users++;
    return shadow;
}

long collective_pi_futex_lock(struct thread *thread, uintptr_t key,
                              const struct transport_wait_limits *patience)
{
    _Atomic uint32_t *word = collective_futex_word(key);
    if (!collective_futex_is_shared(key))
        return lock_in_kernel(thread, key, patience);
    if (!collective_futex_is_writable(key))
        return -EFAULT;
    freestanding_lock(&lock);
    bool owns = (atomic_load(word) & FUTEX_TID_MASK) == (uint32_t)thread->home_tid;
    struct shadow *shadow = owns ? NULL : take_or_join(thread, word);
    freestanding_unlock(&lock);
    if (!shadow)
        return owns ? -EDEADLK : 0;

    long result = lock_in_kernel(thread, (uintptr_t)&shadow->private_word, patience);
    freestanding_lock(&lock);
    uint32_t seen = atomic_load(word);
    if (result == 0) {
        uint32_t died = (seen | atomic_load(&shadow->private_word)) & FUTEX_OWNER_DIED;
        atomic_store(word, (uint32_t)thread->home_tid | FUTEX_WAITERS | died);
    }
    if (--shadow->users == 0) {
        /* The mutex was unlocked for waiters that have all timed out or been interrupted. */
        if (result && !(seen & FUTEX_TID_MASK))
            atomic_store(word, seen & FUTEX_OWNER_DIED);
        drop_shadow(shadow);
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
    struct shadow *shadow = find_shadow(word);
    long result = (atomic_load(word) & FUTEX_TID_MASK) == (uint32_t)thread->home_tid ? 0 : -EPERM;
    if (result == 0 && shadow) {
        ARCH_SYSCALL(SYS_futex, &shadow->private_word, FUTEX_UNLOCK_PI_PRIVATE);
        mark |= FUTEX_WAITERS;
    }
    /* The next owner writes its own id. */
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
