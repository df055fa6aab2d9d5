#include "dsm/share.h"

#include "base/bare.h"
#include "base/compiler.h"
#include "dsm/order.h"
#include "dsm/pages.h"
#include "dsm/view.h"
#include "net/hub.h"
#include "os/maps.h"
#include "os/raw.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* What one question shares. More would save round trips, and take longer to look through. */
#define WINDOW (UINT64_C(64) << 20)
/* The main stack must be grown before it is shared, so it goes in smaller steps. */
#define STACK_WINDOW (UINT64_C(256) << 10)
/* For one instruction. The origin may take the memory back each time before its page has come. */
#define FRUITLESS_QUESTIONS 8

/* ---- The node that asks ---- */

static struct base_bare_lock asking;
static _Atomic uint32_t answered;
static enum dsm_share_answer last_answer;

static bool is_known(struct dsm_run run)
{
    for (const struct dsm_mapping *mapping; run.first < run.end; run.first = mapping->end / dsm_page_size)
        if (!(mapping = dsm_map_at(&dsm_mappings, run.first * dsm_page_size)))
            return false;
    return true;
}

enum dsm_share_answer dsm_share_ask(struct dsm_run run)
{
    if (net_node == 0)
        return DSM_SHARE_DONE;
    base_bare_lock(&asking);
    net_hub_lock();
    bool known = is_known(run);
    uint32_t seen = atomic_load_explicit(&answered, memory_order_relaxed);
    if (!known)
        dsm_order_send(
            0, DSM_ORDER_ASK,
            (struct dsm_mapping){.start = run.first * dsm_page_size, .end = run.end * dsm_page_size});
    net_hub_unlock();
    if (!known)
        net_hub_await_signal(&answered, seen);
    enum dsm_share_answer answer = known ? DSM_SHARE_DONE : last_answer;
    base_bare_unlock(&asking);
    return answer;
}

enum dsm_share_answer dsm_share_ask_at_fault(struct dsm_thread *thread, uintptr_t address, uint64_t digest)
{
    uint64_t page = address / dsm_page_size;
    if (net_node == 0 || page >= DSM_PAGE_LIMIT)
        return DSM_SHARE_DONE;
    thread->questions = digest == thread->asked_digest ? thread->questions + 1 : 0;
    thread->asked_digest = digest;
    if (thread->questions < FRUITLESS_QUESTIONS)
        return dsm_share_ask((struct dsm_run){page, page + 1});
    thread->asked_digest = 0;
    return DSM_SHARE_LATER;
}

void dsm_share_take_answer(enum dsm_share_answer answer)
{
    last_answer = answer;
    net_hub_signal(&answered);
}

/* ---- What must stay at the origin ---- */

static struct dsm_pin *pins;
static bool forbidden, files_forbidden;
atomic_bool dsm_share_has_files;

void dsm_share_pin(struct dsm_pin *pin)
{
    pin->next = pins;
    pins = pin;
}

void dsm_share_unpin(const struct dsm_pin *pin)
{
    struct dsm_pin **link = &pins;
    while (*link != pin)
        link = &(*link)->next;
    *link = pin->next;
}

/* False if the address itself is pinned. */
static bool avoid_pins(struct dsm_mapping *part, uint64_t address)
{
    for (const struct dsm_pin *pin = pins; pin; pin = pin->next) {
        for (const struct dsm_run *run = pin->runs; run < pin->runs + pin->count; run++) {
            if (run->end <= address / dsm_page_size)
                part->start = BASE_MAX(part->start, run->end * dsm_page_size);
            else if (run->first > address / dsm_page_size)
                part->end = BASE_MIN(part->end / dsm_page_size, run->first) * dsm_page_size;
            else
                return false;
        }
    }
    return true;
}

bool dsm_share_forbid(void)
{
    bool first = !forbidden;
    forbidden = true;
    return first;
}

void dsm_share_forbid_files(bool forbid)
{
    files_forbidden = forbid;
}

/* ---- Sharing ---- */

static int pagemap;
static uint64_t stack_top;
static struct dsm_run questions[SPAN_MAX_NODES];
static uint64_t waiting_nodes;
static bool is_postponed;

void dsm_share_open(void)
{
    if (net_node == 0)
        pagemap = base_bare_keep((int)base_bare_check(
            OS_RAW(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY), "read /proc/self/pagemap"));
}

void dsm_share_set_stack_top(uint64_t top)
{
    stack_top = top;
}

/* Returns how many pages have contents of their own. A tracked mapping's are entered in the table. */
static uint64_t find_own_pages(struct dsm_mapping mapping)
{
    struct dsm_run run = dsm_pages_of(mapping);
    bool of_file = mapping.flags & DSM_FILE, enters = mapping.kind == DSM_TRACKED;
    uint64_t found = 0;
    for (uint64_t first = run.first; first < run.end; first += OS_MAPS_BATCH) {
        bool own[OS_MAPS_BATCH];
        size_t count = BASE_MIN(run.end - first, OS_MAPS_BATCH);
        uint64_t place = (first * dsm_page_size + mapping.view_offset) / dsm_page_size;
        base_bare_check(os_maps_own_pages(pagemap, place, count, of_file, own), "read /proc/self/pagemap");
        for (size_t i = 0; i < count; i++) {
            found += own[i];
            /* Programs and libraries do not change, so it does not matter which of their pages were written.
             */
            if (enters && of_file && (own[i] || !mapping.file))
                dsm_table_entry(&dsm_node.table, first + i)->written = true;
            else if (enters && own[i])
                dsm_table_entry(&dsm_node.table, first + i)->right = DSM_WRITE;
        }
    }
    return found;
}

bool dsm_share_has_own_pages(struct dsm_mapping mapping)
{
    return find_own_pages(mapping) > 0;
}

/* The stack's lowest page stays local, for the kernel to grow it from. */
static bool fit_stack(struct dsm_mapping *part, uint64_t address)
{
    struct rlimit limit = {0};
    OS_RAW(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    part->start = BASE_MAX(part->start, BASE_ROUND_DOWN(address, STACK_WINDOW));
    if (stack_top - part->start >= limit.rlim_cur)
        part->start = address;
    uint64_t below = part->start - dsm_page_size;
    if (stack_top - below > limit.rlim_cur)
        return false;
    /* This grows it. */
    os_maps_can_read(below);
    return os_maps_covers(below, part->end);
}

/* Beyond the file's end a thread comes home for its SIGBUS. */
static bool fit_file(struct dsm_mapping *part, uint64_t address)
{
    if (part->file) {
        if (files_forbidden)
            return false;
        dsm_share_has_files = true;
    }
    if (!os_maps_can_read(address))
        return false;
    uint64_t readable = address;
    for (uint64_t next = part->end - dsm_page_size; next > readable;
         next = BASE_ROUND_DOWN(readable + (part->end - readable) / 2, dsm_page_size)) {
        if (os_maps_can_read(next))
            readable = next;
        else
            part->end = next;
    }
    return true;
}

static bool make_view(struct dsm_mapping *part, uint64_t address)
{
    /* The borders of the kernel's mappings are not known. */
    while (!dsm_view_make(part)) {
        if (part->end - part->start == dsm_page_size)
            return false;
        part->start = address - BASE_ROUND_DOWN((address - part->start) / 2, dsm_page_size);
        part->end = address + BASE_ROUND_UP((part->end - address) / 2, dsm_page_size);
    }
    return true;
}

static bool prepare(struct dsm_mapping *part, uint64_t address)
{
    if (((part->flags & DSM_STACK) && !fit_stack(part, address)) ||
        ((part->flags & DSM_FILE) && !fit_file(part, address)))
        return false;
    part->kind = (part->flags & DSM_FILE) && !(part->protection & PROT_WRITE) ? DSM_CONSTANT : DSM_TRACKED;
    if (part->kind == DSM_CONSTANT)
        return true;
    if ((part->flags & DSM_FILE) && !make_view(part, address))
        return false;
    /* First, or another thread could fill a page after we have looked at it. */
    (part->view_offset ? dsm_pages_map : dsm_pages_track)(*part);
    find_own_pages(*part);
    dsm_pages_adopt(*part);
    return true;
}

/* `part` is the local mapping at `address`, and is cut down to what was dealt with. */
static enum dsm_share_answer share_around(struct dsm_mapping *part, uint64_t address)
{
    if (!(part->protection & (PROT_READ | PROT_WRITE)))
        return DSM_SHARE_DONE;
    if (forbidden && (!(part->flags & DSM_FILE) || (part->protection & PROT_WRITE)))
        return DSM_SHARE_NEVER;
    if (!avoid_pins(part, address))
        return DSM_SHARE_LATER;
    struct dsm_mapping window = *part;
    window.start = BASE_MAX(part->start, BASE_ROUND_DOWN(address, WINDOW));
    window.end = BASE_MIN(part->end, BASE_ROUND_DOWN(address, WINDOW) + WINDOW);
    if (!prepare(&window, address))
        return DSM_SHARE_DONE;
    *part = window;
    dsm_order_record(*part);
    for (unsigned node = 1; node < net_node_count; node++)
        dsm_order_send(node, DSM_ORDER_MAP, *part);
    return DSM_SHARE_DONE;
}

static void answer(unsigned node)
{
    uint64_t address = questions[node].first * dsm_page_size, end = questions[node].end * dsm_page_size;
    enum dsm_share_answer worst = DSM_SHARE_DONE;
    net_link_gather();
    for (const struct dsm_mapping *next;
         address < end && (next = dsm_map_from(&dsm_mappings, address)) && next->start < end;) {
        struct dsm_mapping part = *next;
        if (part.kind == DSM_LOCAL) {
            enum dsm_share_answer found = share_around(&part, BASE_MAX(address, part.start));
            worst = BASE_MAX(worst, found);
        }
        address = part.end;
    }
    dsm_order_send(node, DSM_ORDER_ANSWER, (struct dsm_mapping){.flags = worst});
    net_link_flush();
}

void dsm_share_postpone(bool postponed)
{
    is_postponed = postponed;
    for (; waiting_nodes && !postponed; waiting_nodes &= waiting_nodes - 1)
        answer((unsigned)__builtin_ctzll(waiting_nodes));
}

void dsm_share_take_question(unsigned node, struct dsm_run run)
{
    questions[node] = run;
    waiting_nodes |= UINT64_C(1) << node;
    dsm_share_postpone(is_postponed);
}
