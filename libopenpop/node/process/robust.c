#include "node/process/robust.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/collective/futex.h"
#include "node/collective/pi_futex.h"
#include "node/space/space.h"
#include "node/thread/uaccess.h"

/* The lowest bit of a link says that the next mutex inherits priority. */
#define LINK_FLAG ((uintptr_t)1)
/* The private list's links lie in a range beyond the threads' slots. This is its middle, and its radius. */
#define LINKS (FREESTANDING_THREADS + (UINT64_C(576) << 30))
#define LINKS_REACH (UINT64_C(440) << 30)
/* A visitor's flag beside LINK_FLAG: the thread is locking or unlocking this mutex. */
#define IN_PROGRESS ((uintptr_t)2)

/* Some thread has held a mutex that other processes can reach. */
static _Atomic bool any_is_public;

static void show_kernel(uintptr_t head)
{
    ARCH_SYSCALL(SYS_set_robust_list, head, sizeof(struct robust_list_head));
}

long process_robust_set(struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    long result = ARCH_SYSCALL(SYS_set_robust_list, arguments[0], arguments[1]);
    if (result == 0)
        thread->robust = (struct thread_robust){.head = (uintptr_t)arguments[0]};
    return result;
}

long process_robust_get(const struct thread *thread, const long arguments[ARCH_SYSCALL_ARGUMENTS])
{
    uintptr_t head = 0;
    size_t size = 0;
    long result = ARCH_SYSCALL(SYS_get_robust_list, arguments[0], &head, &size);
    const struct thread *subject = thread_with_id(thread, (int32_t)arguments[0]);
    if (subject)
        head = subject->robust.head;
    if (result == 0 && (thread_put_user(arguments[2], &size, sizeof size) ||
                        thread_put_user(arguments[1], &head, sizeof head)))
        return -EFAULT;
    return result;
}

typedef void visitor(struct thread *thread, uintptr_t flags, uintptr_t word);

static void visit_entry(struct thread *thread, visitor *visit, uintptr_t link, long offset, uintptr_t flags)
{
    uintptr_t word = (link & ~LINK_FLAG) + (uintptr_t)offset;
    if ((link & ~LINK_FLAG) && word % sizeof(uint32_t) == 0)
        visit(thread, (link & LINK_FLAG) | flags, word);
}

static void walk(struct thread *thread, visitor *visit)
{
    struct robust_list_head head;
    uintptr_t start = thread->robust.head;
    if (!start || arch_copy_checked(&head, (const void *)start, sizeof head))
        return;
    uintptr_t link = (uintptr_t)head.list.next, next;
    for (int i = 0; i < ROBUST_LIST_LIMIT && (link & ~LINK_FLAG) != start; i++, link = next) {
        /* Read before the visit, because the mutex's next owner rewrites the link. */
        if (arch_copy_checked(&next, (const void *)(link & ~LINK_FLAG), sizeof next))
            break;
        visit_entry(thread, visit, link, head.futex_offset, 0);
    }
    visit_entry(thread, visit, (uintptr_t)head.list_op_pending, head.futex_offset, IN_PROGRESS);
}

/* Adds a mutex to the private list if other processes can reach it. The kernel finds each futex word at one
 * fixed offset from its link, which the first such mutex decides. */
static void note_public(struct thread *thread, uintptr_t flags, uintptr_t word)
{
    static _Atomic uintptr_t first;
    struct robust_list_head *head = &thread->robust.private_head;
    if (collective_futex_is_shared(word))
        return;
    any_is_public = true;
    atomic_compare_exchange_strong(&first, &(uintptr_t){0}, word);
    if (word - first + LINKS_REACH > 2 * LINKS_REACH)
        freestanding_fatal(
            "the program holds robust mutexes in shared mappings more than %lu GiB apart, which does "
            "not work across nodes; use one node",
            LINKS_REACH >> 30);
    uintptr_t link = LINKS + (word - first);
    if (!head->list.next)
        *head = (struct robust_list_head){.list.next = &head->list, .futex_offset = (long)(first - LINKS)};
    if (flags & IN_PROGRESS) {
        head->list_op_pending = (struct robust_list *)(link | (flags & LINK_FLAG));
        return;
    }
    /* These fail harmlessly if the pages are mapped already. */
    freestanding_map_at(BASE_ROUND_DOWN(link, coherence_page_size), coherence_page_size);
    freestanding_map_at(BASE_ROUND_DOWN(link + sizeof link - 1, coherence_page_size), coherence_page_size);
    if (arch_copy_checked((void *)link, &head->list, sizeof head->list))
        freestanding_check(-ENOMEM, "note a robust mutex");
    head->list.next = (struct robust_list *)(link | (flags & LINK_FLAG));
}

void process_robust_depart(struct thread *thread)
{
    struct thread_robust *robust = &thread->robust;
    if (robust->noted)
        return;
    walk(thread, note_public);
    if (robust->private_head.list.next)
        show_kernel((uintptr_t)&robust->private_head);
    /* Only now, because process_robust_gather skips a thread that has this set. */
    robust->noted = true;
}

/* Fetches the word for writing, since the kernel gives up at the first one that it cannot write. */
static void touch(struct thread *thread, uintptr_t flags, uintptr_t word)
{
    (void)thread;
    (void)flags;
    if (collective_futex_is_writable(word))
        atomic_fetch_or((volatile _Atomic uint32_t *)word, 0);
}

void process_robust_resume(struct thread *thread)
{
    struct thread_robust *robust = &thread->robust;
    if (robust->private_head.list.next) {
        /* This brings the list's pages home. */
        walk(thread, touch);
        show_kernel(robust->head);
    }
    *robust = (struct thread_robust){.head = robust->head};
}

static void look_for_public(struct thread *thread, uintptr_t flags, uintptr_t word)
{
    (void)thread;
    (void)flags;
    if (!collective_futex_is_shared(word))
        any_is_public = true;
}

bool process_robust_sample(struct thread *thread)
{
    if (!any_is_public && !thread->robust.noted)
        walk(thread, look_for_public);
    return any_is_public;
}

/* Walks the lists that the kernel would read in shared memory. Their threads may be running. */
static void walk_all(visitor *visit)
{
    for (uint32_t slot = 0; slot < thread_slot_count(); slot++) {
        struct thread *each = thread_find(slot);
        if (each && each->tid > 0 && !each->robust.noted)
            walk(each, visit);
    }
}

bool process_robust_gather(struct thread *thread)
{
    if (thread->is_vfork_child)
        return false;
    walk_all(look_for_public);
    if (!any_is_public)
        return false;
    space_begin(&thread->coherence);
    space_stop(0, UINT64_MAX);
    walk_all(touch);
    return true;
}

static void abandon(struct thread *thread, uintptr_t flags, uintptr_t address)
{
    _Atomic uint32_t *word = (_Atomic uint32_t *)address;
    bool shared = collective_futex_is_shared(address), inherits = flags & LINK_FLAG;
    uint32_t seen;
    if (shared && inherits) {
        collective_pi_futex_abandon(thread, address);
        return;
    }
    if (arch_copy_checked(&seen, (const void *)address, sizeof seen))
        return;
    for (seen = atomic_load(word); (seen & FUTEX_TID_MASK) == (uint32_t)thread->home_tid;) {
        if (!atomic_compare_exchange_strong(word, &seen, (seen & FUTEX_WAITERS) | FUTEX_OWNER_DIED))
            continue;
        /* The kernel hands on the inheriting mutexes that it manages itself. */
        if (!inherits)
            collective_futex_wake_any(thread, address | COLLECTIVE_FUTEX_PUBLIC, 1);
        return;
    }
}

void process_robust_abandon(struct thread *thread)
{
    walk(thread, abandon);
    /* The list's memory may be another thread's by the time that the kernel would read it. */
    show_kernel(0);
}
