#include "dsm/pages.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "dsm/driver.h"
#include "os/pages.h"
#include "os/raw.h"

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
    return signal == backend->signal && code == backend->code;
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

void dsm_pages_install(struct dsm_run run, const void *data, bool writable)
{
    for (struct os_range range; next_range(&run, &range);) {
        check(backend->install(range, data, writable), "take in a page");
        data = data ? (const char *)data + range.size : NULL;
    }
}

void dsm_pages_protect(struct dsm_run run, bool writable)
{
    for (struct os_range range; next_range(&run, &range);)
        check(backend->protect(range, writable), "protect a page");
}

void dsm_pages_drop(struct dsm_run run)
{
    for (struct os_range range; next_range(&run, &range);)
        check(backend->drop(range), "give up a page");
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

void dsm_pages_track(struct dsm_mapping mapping)
{
    check(backend->track((struct os_range){mapping.start, mapping.end - mapping.start, mapping.protection}),
          "track the program's memory");
    if (backend->uses_protection)
        open_present_pages(mapping);
}

void dsm_pages_reprotect(struct dsm_mapping mapping)
{
    set_protection(mapping, backend->uses_protection ? PROT_NONE : mapping.protection);
    if (backend->uses_protection)
        open_present_pages(mapping);
}

void dsm_pages_expose(struct dsm_mapping mapping)
{
    if (backend->uses_protection)
        set_protection(mapping, mapping.protection);
}

void dsm_pages_untrack(struct dsm_mapping mapping)
{
    if (backend->untrack)
        check(backend->untrack((struct os_range){mapping.start, mapping.end - mapping.start, 0}),
              "move a mapping");
}
