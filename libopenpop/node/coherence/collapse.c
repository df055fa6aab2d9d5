#include "node/coherence/collapse.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/state.h"
#include "node/linux/huge.h"
#include "node/linux/pages.h"
#include "node/linux/version.h"
#include "node/transport/progress.h"

/* MADV_COLLAPSE, which libc's headers may lack. */
#define ADVICE_COLLAPSE 25
/* A block must have been left alone for this long. */
#define SETTLING_NS 1000000000
#define MOST_AT_ONCE (8 * LINUX_HUGE_PAGE)
/* The pause after some work, as a multiple of its time: with one CPU, and with many. */
#define LONGEST_PAUSE 100
#define SHORTEST_PAUSE 4

/* MADV_COLLAPSE heeds the program's advice and prctl, but not the system's setting. Before Linux 6.3 it may
 * make a page writable that is write-protected while it runs, so that a write would go unnoticed. */
bool coherence_collapse_is_available(void)
{
    return linux_version_is_at_least(6, 3) && ARCH_SYSCALL(SYS_madvise, 0, 0, ADVICE_COLLAPSE) == 0 &&
           linux_huge_read_setting() != LINUX_HUGE_NEVER;
}

static void sleep_for(uint64_t ns)
{
    struct timespec time = arch_timespec(ns);
    ARCH_SYSCALL(SYS_nanosleep, &time, NULL);
}

static void rest_after(uint64_t began)
{
    sleep_for((arch_now_ns() - began) * BASE_MAX(LONGEST_PAUSE / freestanding_cpu_count(), SHORTEST_PAUSE));
}

/* Whether this node may write the whole block, and the last of its pages came between those two times. */
static bool has_settled(uintptr_t block, uint32_t after, uint32_t until)
{
    uint64_t first = block / coherence_page_size;
    if (!coherence_table_has(&coherence_table, first))
        return false;
    bool is_new = false;
    for (uint64_t page = first; page < first + LINUX_HUGE_PAGE / coherence_page_size; page++) {
        const struct coherence_page *entry = coherence_table_entry(&coherence_table, page);
        uint32_t gained = entry->gained;
        if (entry->right != COHERENCE_WRITE || (gained && (int32_t)(gained - until) > 0))
            return false;
        is_new |= gained && (int32_t)(gained - after) > 0;
    }
    return is_new;
}

static bool next_mapping(uintptr_t address, struct coherence_mapping *mapping)
{
    transport_progress_lock();
    const struct coherence_mapping *next = coherence_map_from(&coherence_mappings, address);
    if (next)
        *mapping = *next;
    transport_progress_unlock();
    return next;
}

static void collapse_settled(uint32_t after, uint32_t until)
{
    uint64_t began = arch_now_ns();
    struct coherence_mapping mapping;
    for (uintptr_t at = 0; next_mapping(at, &mapping);) {
        at = BASE_ROUND_UP(BASE_MAX(at, mapping.start), LINUX_HUGE_PAGE);
        uintptr_t end = BASE_ROUND_DOWN(mapping.end, LINUX_HUGE_PAGE);
        if (mapping.kind != COHERENCE_TRACKED || (mapping.flags & COHERENCE_NOT_HUGE))
            end = at;
        while (at < end && !has_settled(at, after, until))
            at += LINUX_HUGE_PAGE;
        uintptr_t start = at;
        while (at < end && at - start < MOST_AT_ONCE && has_settled(at, after, until))
            at += LINUX_HUGE_PAGE;
        if (start < at) {
            ARCH_SYSCALL(SYS_madvise, start, at - start, ADVICE_COLLAPSE);
            rest_after(began);
            began = arch_now_ns();
        }
        if (at >= end)
            at = BASE_MAX(at, mapping.end);
    }
    rest_after(began);
}

void coherence_collapse_serve(void *unused)
{
    (void)unused;
    for (uint32_t after = 0;;) {
        uint32_t until = coherence_table.clock;
        sleep_for(SETTLING_NS);
        if (until != after)
            collapse_settled(after, until);
        after = until;
    }
}
