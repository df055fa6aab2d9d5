#include "node/coherence/pages.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/linux/pages.h"

#include <signal.h>
#include <sys/mman.h>

static const struct linux_pages *backend;

void coherence_pages_open(bool use_mprotect)
{
    long descriptor = use_mprotect ? -1 : linux_pages_userfaultfd.descriptor();
    backend = descriptor >= 0 ? &linux_pages_userfaultfd : &linux_pages_mprotect;
    if (descriptor < 0)
        descriptor = freestanding_check(backend->descriptor(), "open /proc/self/mem");
    freestanding_check(backend->open(freestanding_keep((int)descriptor), coherence_page_size),
                       "capture faults");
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
                           coherence_node.self, action);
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

/* Pages of zeros are mapped to the zero page: the program may only ever read them. */
void coherence_pages_install(struct coherence_run run, const void *data, bool writable)
{
    const char *next = data;
    for (struct linux_range range; next_range(&run, &range);) {
        for (uintptr_t end = range.start + range.size; range.start < end; range.start += range.size) {
            bool zero = is_zero(next);
            range.size = coherence_page_size;
            while (range.start + range.size < end && is_zero(next + range.size) == zero)
                range.size += coherence_page_size;
            check(zero ? backend->clear(range, writable) : backend->install(range, next, writable),
                  "take in a page");
            next += range.size;
        }
    }
}

void coherence_pages_clear(struct coherence_run run, bool to_write)
{
    for (struct linux_range range; next_range(&run, &range);)
        check(to_write ? backend->install(range, NULL, true) : backend->clear(range, true), "take in a page");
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
            coherence_node.self);
}

void coherence_pages_drop(struct coherence_run run)
{
    for (struct linux_range range; next_range(&run, &range);) {
        bool locked = coherence_map_at(&coherence_mappings, range.start)->flags & COHERENCE_LOCKED;
        if (locked)
            check(ARCH_SYSCALL(SYS_munlock, range.start, range.size), "give up a page");
        check(backend->drop(range), "give up a page");
        if (locked)
            lock(range);
    }
}

static void open_present_pages(struct coherence_mapping mapping)
{
    struct coherence_table *table = &coherence_node.table;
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
