#include "node/linux/frames.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/linux/numa.h"
#include "node/linux/version.h"

#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

/* struct uffdio_move, which older headers lack. */
struct move_request {
    uint64_t to, from, size, mode;
    int64_t moved;
};

#define MOVE_REQUEST _IOWR(UFFDIO, 5, struct move_request)
#define MOVE_DONTWAKE 1

enum {
    STACK_SIZE = 32 << 20,
    STACKS_PER_CPU = 4,
    MOST_STACKS = 256,
    MEMORY_SHARE = 32,
    /* A move interrupts every CPU of the process to flush its TLB, and a copy does not. So a run must have a
     * page for each CPU, or this many. */
    ENOUGH_PAGES = 32
};

/* The pool is several stacks of frames, and a thread passes over those that are in use. Each has STACK_SIZE
 * bytes of addresses, and above them a place to make a huge page. */
struct stack {
    _Alignas(64) atomic_flag busy; /* guards the rest, which others read as hints */
    _Atomic size_t height;         /* the bytes that have frames */
    _Atomic int numa_node;         /* of all its frames */
    size_t writable;               /* frames above this may still be write-protected */
    char *base;                    /* NULL until it is mapped */
};

static struct stack stacks[MOST_STACKS];
static unsigned stack_count;
static int faults;
static size_t page, least_size;
static uintptr_t addresses;
static _Atomic int64_t room; /* how many more bytes the pool may take */

static size_t usable_memory(uint64_t limit)
{
    struct sysinfo system = {0};
    struct rlimit space = {0}, data = {0};
    ARCH_SYSCALL(SYS_sysinfo, &system);
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_AS, NULL, &space);
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_DATA, NULL, &data);
    size_t physical = system.totalram * system.mem_unit;
    return BASE_MIN(limit ? BASE_MIN(limit, physical) : physical, BASE_MIN(space.rlim_cur, data.rlim_cur));
}

bool linux_frames_open(int userfaultfd, size_t page_size, uint64_t memory_limit)
{
    /* Earlier kernels flush the TLB once for each page that they move, which costs more than it saves. */
    if (!linux_version_is_at_least(6, 18) || page_size * page_size / sizeof(void *) != LINUX_HUGE_PAGE)
        return false;
    size_t cpus = freestanding_cpu_count(), share = usable_memory(memory_limit) / MEMORY_SHARE;
    faults = userfaultfd;
    page = page_size;
    least_size = BASE_MIN(cpus, ENOUGH_PAGES) * page;
    stack_count = (unsigned)BASE_MIN(BASE_MIN(cpus * STACKS_PER_CPU, MOST_STACKS), share / STACK_SIZE);
    addresses = BASE_ROUND_UP(
        freestanding_reserve((size_t)stack_count * (STACK_SIZE + LINUX_HUGE_PAGE) + LINUX_HUGE_PAGE),
        LINUX_HUGE_PAGE);
    return stack_count > 0;
}

static bool map_stack(struct stack *stack)
{
    size_t size = STACK_SIZE + LINUX_HUGE_PAGE;
    uintptr_t base = addresses + (size_t)(stack - stacks) * size;
    if (!freestanding_map_at(base, size))
        return false;
    /* khugepaged would fill the space above the frames. */
    ARCH_SYSCALL(SYS_madvise, base, STACK_SIZE, MADV_NOHUGEPAGE);
    ARCH_SYSCALL(SYS_madvise, base + STACK_SIZE, LINUX_HUGE_PAGE, MADV_HUGEPAGE);
    ARCH_SYSCALL(SYS_madvise, base, size, MADV_DONTDUMP);
    /* A frame that a child has shared cannot be moved, and a move's target must be registered. */
    ARCH_SYSCALL(SYS_madvise, base, size, MADV_DONTFORK);
    struct uffdio_register request = {.range = {base, STACK_SIZE}, .mode = UFFDIO_REGISTER_MODE_WP};
    ARCH_SYSCALL(SYS_ioctl, faults, UFFDIO_REGISTER, &request);
    stack->base = (char *)base;
    return true;
}

static void unlock(struct stack *stack)
{
    atomic_flag_clear_explicit(&stack->busy, memory_order_release);
}

static bool try_lock(struct stack *stack)
{
    /* Pairs with the release in unlock. */
    if (atomic_flag_test_and_set_explicit(&stack->busy, memory_order_acquire))
        return false;
    if (stack->base || map_stack(stack))
        return true;
    unlock(stack);
    return false;
}

/* The kernel stops at a hole, at the end of a mapping, and at a frame that is shared or pinned. */
static size_t move(uintptr_t to, uintptr_t from, size_t size)
{
    struct move_request request = {to, from, size, MOVE_DONTWAKE, 0};
    ARCH_SYSCALL(SYS_ioctl, faults, MOVE_REQUEST, &request);
    return request.moved > 0 ? (size_t)request.moved : 0;
}

static void discard(uintptr_t start, size_t size)
{
    ARCH_SYSCALL(SYS_madvise, start, size, MADV_DONTNEED);
}

/* Both mappings of a move must have the same protection. */
static bool is_movable(struct linux_range range)
{
    return range.protection == (PROT_READ | PROT_WRITE);
}

void linux_frames_grow(size_t size)
{
    if (size >= least_size)
        room += (int64_t)size;
}

static bool can_take(const struct stack *stack, size_t size, int numa_node)
{
    return stack->height + size <= STACK_SIZE && (!stack->height || stack->numa_node == numa_node);
}

/* Returns a locked stack that has room for the range's frames, or NULL. */
static struct stack *find_room(struct linux_range range)
{
    if (!stack_count || room < (int64_t)range.size || !is_movable(range))
        return NULL;
    int numa_node = linux_numa_node_of(range.start);
    if (range.size > page && linux_numa_node_of(range.start + range.size - page) != numa_node)
        return NULL;
    for (struct stack *stack = stacks; stack < stacks + stack_count; stack++) {
        if (!can_take(stack, range.size, numa_node) || !try_lock(stack))
            continue;
        if (can_take(stack, range.size, numa_node)) {
            stack->numa_node = numa_node;
            return stack;
        }
        unlock(stack);
    }
    return NULL;
}

static void raise_top(struct stack *stack, size_t size)
{
    stack->height += size;
    room -= (int64_t)size;
}

size_t linux_frames_keep(struct linux_range range)
{
    struct stack *stack = find_room(range);
    if (!stack)
        return 0;
    size_t moved = move((uintptr_t)stack->base + stack->height, range.start, range.size);
    raise_top(stack, moved);
    unlock(stack);
    return moved;
}

const void *linux_frames_evict(struct linux_range range, bool writable)
{
    struct stack *stack = find_room(range);
    if (!stack)
        return NULL;
    char *top = stack->base + stack->height;
    size_t moved = move((uintptr_t)top, range.start, range.size);
    if (!moved) {
        unlock(stack);
        return NULL;
    }
    /* There is no way back, since that would make read-only pages writable. So the rest is copied. */
    if (moved < range.size) {
        struct linux_range rest = {range.start + moved, range.size - moved, range.protection};
        freestanding_check(linux_pages_userfaultfd.protect(rest, false), "protect a page");
        memcpy(top + moved, (const void *)rest.start, rest.size);
        freestanding_check(linux_pages_userfaultfd.drop(rest), "give up a page");
    }
    if (writable && stack->writable == stack->height)
        stack->writable += range.size;
    raise_top(stack, range.size);
    return top;
}

void linux_frames_release(const void *contents)
{
    unlock(&stacks[((uintptr_t)contents - addresses) / (STACK_SIZE + LINUX_HUGE_PAGE)]);
}

static bool can_give(const struct stack *stack, int numa_node)
{
    return stack->height && (numa_node == LINUX_NUMA_ANY || stack->numa_node == numa_node);
}

/* Takes the top `size` bytes off the stack, and returns how many of them went to `to`. */
static size_t pop(struct stack *stack, uintptr_t to, const char *data, size_t size)
{
    /* A page that was in swap when it came here has kept its write protection. */
    if (stack->writable < stack->height) {
        struct uffdio_writeprotect request = {
            {(uintptr_t)stack->base + stack->writable, stack->height - stack->writable},
            UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
        ARCH_SYSCALL(SYS_ioctl, faults, UFFDIO_WRITEPROTECT, &request);
    }
    stack->height -= size;
    stack->writable = stack->height;
    room += (int64_t)size;
    char *frames = stack->base + stack->height;
    memcpy(frames, data, size);
    size_t moved = move(to, (uintptr_t)frames, size);
    if (moved < size)
        discard((uintptr_t)frames, size);
    return moved;
}

size_t linux_frames_install(struct linux_range range, const void *data, int numa_node)
{
    if (range.size < least_size || !is_movable(range))
        return 0;
    size_t done = 0;
    for (struct stack *stack = stacks; stack < stacks + stack_count && done < range.size; stack++) {
        if (!can_give(stack, numa_node) || !try_lock(stack))
            continue;
        size_t size = can_give(stack, numa_node) ? BASE_MIN(range.size - done, stack->height) : 0;
        size_t moved = size ? pop(stack, range.start + done, (const char *)data + done, size) : 0;
        unlock(stack);
        done += moved;
        if (moved < size)
            break;
    }
    return done;
}

static size_t clear_huge_page(const struct stack *stack, uintptr_t to)
{
    uintptr_t huge = (uintptr_t)stack->base + STACK_SIZE;
    *(volatile char *)huge = 0;
    unsigned char last_is_present = 0;
    ARCH_SYSCALL(SYS_mincore, huge + LINUX_HUGE_PAGE - page, page, &last_is_present);
    size_t moved = 0;
    if (last_is_present & 1) {
        /* This frees the empty page table that a fault has left, for which the move would split the page. */
        discard(to, LINUX_HUGE_PAGE);
        moved = move(to, huge, LINUX_HUGE_PAGE);
    }
    if (moved < LINUX_HUGE_PAGE)
        discard(huge, LINUX_HUGE_PAGE);
    return moved;
}

size_t linux_frames_clear_huge(struct linux_range range)
{
    if (range.start % LINUX_HUGE_PAGE || range.size < LINUX_HUGE_PAGE || !is_movable(range))
        return 0;
    for (struct stack *stack = stacks; stack < stacks + stack_count; stack++) {
        if (try_lock(stack)) {
            size_t moved = clear_huge_page(stack, range.start);
            unlock(stack);
            return moved;
        }
    }
    return 0;
}
