#include "dsm/pages.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "dsm/driver.h"
#include "os/pages.h"
#include "os/raw.h"

#include <signal.h>
#include <sys/mman.h>

static const struct os_pages *backend;

void dsm_pages_open(bool use_mprotect)
{
    long descriptor = use_mprotect ? -1 : os_pages_userfaultfd.descriptor();
    backend = descriptor >= 0 ? &os_pages_userfaultfd : &os_pages_mprotect;
    if (descriptor < 0)
        descriptor = base_bare_check(backend->descriptor(), "open /proc/self/mem");
    base_bare_check(backend->open(base_bare_keep((int)descriptor), dsm_page_size), "capture faults");
}

bool dsm_pages_claims(int signal, int code)
{
    return (signal == backend->signal && code == backend->code) || (signal == SIGSEGV && code == SEGV_ACCERR);
}

static void check(long result, const char *action)
{
    if (result == -ENOMEM && backend->uses_protection)
        base_bare_fatal("node %u cannot %s: without userfaultfd, each run of pages counts against "
                        "vm.max_map_count, and this program scatters too many; use one node",
                        dsm_node.self, action);
    base_bare_check(result, action);
}

/* Steps through the run, one protection at a time. */
static bool next_range(struct dsm_run *run, struct os_range *range)
{
    const struct dsm_mapping *mapping = dsm_map_at(&dsm_mappings, run->first * dsm_page_size);
    if (run->first == run->end || !mapping)
        return false;
    uint64_t count = BASE_MIN(run->end, mapping->end / dsm_page_size) - run->first;
    *range = (struct os_range){run->first * dsm_page_size, count * dsm_page_size, mapping->protection};
    run->first += count;
    return true;
}

static bool is_zero(const char *page)
{
    for (size_t i = 0; i < dsm_page_size / sizeof(uint64_t); i++)
        if (((const uint64_t *)page)[i])
            return false;
    return true;
}

/* Pages of zeros take no memory: their sender may only have read them. */
void dsm_pages_install(struct dsm_run run, const void *data, bool writable)
{
    const char *next = data;
    for (struct os_range range; next_range(&run, &range);) {
        for (uintptr_t end = range.start + range.size; range.start < end; range.start += range.size) {
            bool zero = is_zero(next);
            range.size = dsm_page_size;
            while (range.start + range.size < end && is_zero(next + range.size) == zero)
                range.size += dsm_page_size;
            check(zero ? backend->clear(range, writable) : backend->install(range, next, writable),
                  "take in a page");
            next += range.size;
        }
    }
}

void dsm_pages_clear(struct dsm_run run, bool to_write)
{
    for (struct os_range range; next_range(&run, &range);)
        check(to_write ? backend->install(range, NULL, true) : backend->clear(range, true), "take in a page");
}

void dsm_pages_protect(struct dsm_run run, bool writable)
{
    for (struct os_range range; next_range(&run, &range);)
        check(backend->protect(range, writable), "protect a page");
}

static void lock(struct os_range range)
{
    if (OS_RAW(SYS_mlock2, range.start, range.size, MLOCK_ONFAULT) != 0)
        base_bare_fatal("node %u cannot lock the memory that the program has locked; raise 'ulimit -l' there",
                        dsm_node.self);
}

void dsm_pages_drop(struct dsm_run run)
{
    for (struct os_range range; next_range(&run, &range);) {
        bool locked = dsm_map_at(&dsm_mappings, range.start)->flags & DSM_LOCKED;
        if (locked)
            check(OS_RAW(SYS_munlock, range.start, range.size), "give up a page");
        check(backend->drop(range), "give up a page");
        if (locked)
            lock(range);
    }
}

static void open_present_pages(struct dsm_mapping mapping)
{
    struct dsm_table *table = &dsm_node.table;
    uint64_t end = mapping.end / dsm_page_size;
    for (uint64_t page = mapping.start / dsm_page_size; (page = dsm_table_skip(table, page, end)) < end;) {
        uint64_t first = page;
        enum dsm_right right = dsm_table_entry(table, first)->right;
        while (page < end && dsm_table_has(table, page) && dsm_table_entry(table, page)->right == right)
            page++;
        struct os_range range = {first * dsm_page_size, (page - first) * dsm_page_size, mapping.protection};
        if (right != DSM_NONE)
            check(backend->protect(range, right == DSM_WRITE), "protect a page");
    }
}

static void set_protection(struct dsm_mapping mapping, int protection)
{
    check(OS_RAW(SYS_mprotect, mapping.start, mapping.end - mapping.start, protection), "follow an mprotect");
}

static struct os_range range_of(struct dsm_mapping mapping)
{
    return (struct os_range){mapping.start, mapping.end - mapping.start, mapping.protection};
}

void dsm_pages_track(struct dsm_mapping mapping)
{
    check(backend->track(range_of(mapping)), "track the program's memory");
}

void dsm_pages_adopt(struct dsm_mapping mapping)
{
    if (backend->uses_protection)
        open_present_pages(mapping);
}

void dsm_pages_map(struct dsm_mapping mapping)
{
    /* No thread may touch it before it is tracked. */
    base_bare_check(OS_RAW(SYS_mmap, mapping.start, mapping.end - mapping.start, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0),
                    "map the program's memory");
    dsm_pages_track(mapping);
    if (mapping.flags & DSM_LOCKED)
        lock(range_of(mapping));
    if (!backend->uses_protection)
        set_protection(mapping, mapping.protection);
}

void dsm_pages_reprotect(struct dsm_mapping mapping)
{
    set_protection(mapping, backend->uses_protection ? PROT_NONE : mapping.protection);
    dsm_pages_adopt(mapping);
}

void dsm_pages_expose(struct dsm_mapping mapping)
{
    if (backend->uses_protection)
        set_protection(mapping, mapping.protection);
}

void dsm_pages_untrack(struct dsm_mapping mapping)
{
    check(backend->untrack(range_of(mapping)), "take back the program's memory");
}
