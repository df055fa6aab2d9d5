#include "node/coherence/pages.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/linux/frames.h"
#include "node/linux/huge.h"
#include "node/linux/numa.h"
#include "node/transport/progress.h"

#include <signal.h>
#include <sys/mman.h>

/* Fewer pages of zeros are copied, which is faster than mapping the zero page for reading. */
#define LEAST_ZEROS 16

static const struct linux_pages *backend;
static enum linux_huge_setting huge_setting;

void coherence_pages_open(bool use_mprotect, uint64_t memory_limit)
{
    long descriptor = use_mprotect ? -1 : linux_pages_userfaultfd.descriptor();
    backend = descriptor >= 0 ? &linux_pages_userfaultfd : &linux_pages_mprotect;
    if (descriptor < 0)
        descriptor = freestanding_check(backend->descriptor(), "open /proc/self/mem");
    int kept = freestanding_keep((int)descriptor);
    freestanding_check(backend->open(kept, coherence_page_size), "capture faults");
    if (backend == &linux_pages_userfaultfd)
        linux_frames_open(kept, coherence_page_size, memory_limit);
    linux_numa_open();
    huge_setting = linux_huge_read_setting();
}

bool coherence_pages_would_be_huge(const struct coherence_mapping *mapping)
{
    if (mapping->flags & (COHERENCE_NOT_HUGE | COHERENCE_FILE | COHERENCE_STACK))
        return false;
    return huge_setting == LINUX_HUGE_ALWAYS ||
           (huge_setting == LINUX_HUGE_MADVISE && (mapping->flags & COHERENCE_HUGE));
}

bool coherence_pages_claims(int signal, int code)
{
    return (signal == backend->signal && code == backend->code) || (signal == SIGSEGV && code == SEGV_ACCERR);
}

static void check(long result, const char *action)
{
    if (result == -ENOMEM && backend->uses_protection)
        freestanding_fatal("node %u cannot %s: without userfaultfd, each run of pages counts against "
                           "vm.max_map_count, and this program scatters too many; use one node",
                           transport_node, action);
    freestanding_check(result, action);
}

/* Steps through the run, one protection at a time. */
static bool next_range(struct coherence_run *run, struct linux_range *range)
{
    const struct coherence_mapping *mapping = coherence_mapping_of(run->first);
    if (run->first == run->end || !mapping)
        return false;
    uint64_t count = BASE_MIN(run->end, mapping->end / coherence_page_size) - run->first;
    *range = (struct linux_range){run->first * coherence_page_size, count * coherence_page_size,
                                  mapping->protection};
    run->first += count;
    return true;
}

static bool is_zero(const char *page)
{
    for (size_t i = 0; i < coherence_page_size / sizeof(uint64_t); i++)
        if (((const uint64_t *)page)[i])
            return false;
    return true;
}

static struct linux_range after(struct linux_range range, size_t size)
{
    return (struct linux_range){range.start + size, range.size - size, range.protection};
}

static uint32_t flags_of(struct linux_range range)
{
    return coherence_map_at(&coherence_mappings, range.start)->flags;
}

/* Returns where the first long run of zeros begins, and sets where it ends. Both are `size` if there is none.
 */
static size_t find_zeros(const char *data, size_t size, size_t *end)
{
    for (size_t start = 0; start < size; start = *end + coherence_page_size) {
        for (*end = start; *end < size && is_zero(data + *end);)
            *end += coherence_page_size;
        if (*end - start >= LEAST_ZEROS * coherence_page_size)
            return start;
    }
    return *end = size;
}

/* Zeros are mapped to the zero page, so that a sparse table takes little memory. */
static void install_read_only(struct linux_range range, const char *data)
{
    for (size_t end = 0; range.size; data += end, range = after(range, end)) {
        size_t start = find_zeros(data, range.size, &end);
        struct linux_range copied = {range.start, start, range.protection};
        struct linux_range zeros = {range.start + start, end - start, range.protection};
        if (copied.size)
            check(backend->install(copied, data, false), "take in a page");
        if (zeros.size)
            check(backend->clear(zeros, false), "take in a page");
    }
}

static void install_writable(struct linux_range range, const char *data, int home)
{
    size_t done = linux_frames_install(range, data, home);
    if (done == range.size)
        return;
    range = after(range, done);
    /* Only pages that go back and forth make it worth keeping frames. */
    if (coherence_table_entry(&coherence_table, range.start / coherence_page_size)->lost)
        linux_frames_grow(range.size);
    check(backend->install(range, data + done, true), "take in a page");
}

/* These pages take their memory now in any case, so huge pages waste none. */
static void install_zeros(struct linux_range range)
{
    bool may_be_huge = !(flags_of(range) & COHERENCE_NOT_HUGE);
    while (range.size) {
        struct linux_range part = range;
        part.size = may_be_huge ? linux_frames_clear_huge(range) : 0;
        if (!part.size) {
            part.size = BASE_MIN(range.size, LINUX_HUGE_PAGE - range.start % LINUX_HUGE_PAGE);
            check(backend->install(part, NULL, true), "take in a page");
        }
        range = after(range, part.size);
    }
}

/* Without `data`, it installs writable zeros. */
void coherence_pages_install(struct coherence_run run, const void *data, bool writable)
{
    uintptr_t start = run.first * coherence_page_size;
    for (struct linux_range range; next_range(&run, &range);) {
        int home = linux_numa_home(&range);
        run.first = (range.start + range.size) / coherence_page_size;
        bool prefers = linux_numa_prefer(home);
        if (!data)
            install_zeros(range);
        else if (writable)
            install_writable(range, (const char *)data + (range.start - start), home);
        else
            install_read_only(range, (const char *)data + (range.start - start));
        if (prefers)
            linux_numa_reset();
    }
}

void coherence_pages_clear(struct coherence_run run, bool to_write)
{
    if (to_write)
        coherence_pages_install(run, NULL, true);
    else
        for (struct linux_range range; next_range(&run, &range);)
            check(backend->clear(range, true), "take in a page");
}

void coherence_pages_expect(struct coherence_run run)
{
    linux_numa_claim((struct linux_range){.start = run.first * coherence_page_size,
                                          .size = (run.end - run.first) * coherence_page_size});
}

void coherence_pages_protect(struct coherence_run run, bool writable)
{
    for (struct linux_range range; next_range(&run, &range);)
        check(backend->protect(range, writable), "protect a page");
}

static void lock(struct linux_range range)
{
    if (ARCH_SYSCALL(SYS_mlock2, range.start, range.size, MLOCK_ONFAULT) != 0)
        freestanding_fatal(
            "node %u cannot lock the memory that the program has locked; raise 'ulimit -l' there",
            transport_node);
}

void coherence_pages_drop(struct coherence_run run)
{
    for (struct linux_range range; next_range(&run, &range);) {
        bool locked = flags_of(range) & COHERENCE_LOCKED;
        if (locked)
            check(ARCH_SYSCALL(SYS_munlock, range.start, range.size), "give up a page");
        else
            range = after(range, linux_frames_keep(range));
        if (range.size)
            check(backend->drop(range), "give up a page");
        if (locked)
            lock(range);
    }
}

const void *coherence_pages_evict(struct coherence_run run)
{
    bool writable = coherence_table_entry(&coherence_table, run.first)->right == COHERENCE_WRITE;
    struct linux_range range;
    return next_range(&run, &range) && run.first == run.end ? linux_frames_evict(range, writable) : NULL;
}

void coherence_pages_release(const void *contents)
{
    linux_frames_release(contents);
}

static void open_present_pages(struct coherence_mapping mapping)
{
    struct coherence_table *table = &coherence_table;
    uint64_t end = mapping.end / coherence_page_size;
    for (uint64_t page = mapping.start / coherence_page_size;
         (page = coherence_table_skip(table, page, end)) < end;) {
        uint64_t first = page;
        enum coherence_right right = coherence_table_entry(table, first)->right;
        while (page < end && coherence_table_has(table, page) &&
               coherence_table_entry(table, page)->right == right)
            page++;
        struct linux_range range = {first * coherence_page_size, (page - first) * coherence_page_size,
                                    mapping.protection};
        if (right != COHERENCE_NONE)
            check(backend->protect(range, right == COHERENCE_WRITE), "protect a page");
    }
}

static void set_protection(struct coherence_mapping mapping, int protection)
{
    check(ARCH_SYSCALL(SYS_mprotect, mapping.start, mapping.end - mapping.start, protection),
          "follow an mprotect");
}

static struct linux_range range_of(struct coherence_mapping mapping)
{
    return (struct linux_range){mapping.start, mapping.end - mapping.start, mapping.protection};
}

void coherence_pages_track(struct coherence_mapping mapping)
{
    check(backend->track(range_of(mapping)), "track the program's memory");
}

void coherence_pages_adopt(struct coherence_mapping mapping)
{
    if (backend->uses_protection)
        open_present_pages(mapping);
}

void coherence_pages_map(struct coherence_mapping mapping)
{
    /* No thread may touch it before it is tracked. */
    freestanding_check(ARCH_SYSCALL(SYS_mmap, mapping.start, mapping.end - mapping.start, PROT_NONE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0),
                       "map the program's memory");
    coherence_pages_track(mapping);
    if (mapping.flags & COHERENCE_LOCKED)
        lock(range_of(mapping));
    if (!backend->uses_protection)
        set_protection(mapping, mapping.protection);
}

void coherence_pages_reprotect(struct coherence_mapping mapping)
{
    set_protection(mapping, backend->uses_protection ? PROT_NONE : mapping.protection);
    coherence_pages_adopt(mapping);
}

void coherence_pages_expose(struct coherence_mapping mapping)
{
    if (backend->uses_protection)
        set_protection(mapping, mapping.protection);
}

void coherence_pages_untrack(struct coherence_mapping mapping)
{
    check(backend->untrack(range_of(mapping)), "take back the program's memory");
}
