#include "node/space/share.h"

#include "common/arch/raw.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/linux/maps.h"
#include "node/space/order.h"
#include "node/space/view.h"
#include "node/transport/progress.h"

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

static struct freestanding_lock asking;
static _Atomic uint32_t answered;
static enum space_share_answer last_answer;

static bool is_known(struct coherence_run run)
{
    for (const struct coherence_mapping *mapping; run.first < run.end;
         run.first = mapping->end / coherence_page_size)
        if (!(mapping = coherence_map_at(&coherence_mappings, run.first * coherence_page_size)))
            return false;
    return true;
}

enum space_share_answer space_share_ask(struct coherence_run run)
{
    if (transport_node == 0)
        return SPACE_SHARE_DONE;
    freestanding_lock(&asking);
    transport_progress_lock();
    bool known = is_known(run);
    uint32_t seen = atomic_load_explicit(&answered, memory_order_relaxed);
    if (!known)
        space_order_send(0, SPACE_ORDER_ASK,
                         (struct coherence_mapping){.start = run.first * coherence_page_size,
                                                    .end = run.end * coherence_page_size});
    transport_progress_unlock();
    if (!known)
        transport_progress_await_signal(&answered, seen);
    enum space_share_answer answer = known ? SPACE_SHARE_DONE : last_answer;
    freestanding_unlock(&asking);
    return answer;
}

enum space_share_answer space_share_ask_at_fault(struct coherence_thread *thread, uintptr_t address,
                                                 uint64_t digest)
{
    uint64_t page = address / coherence_page_size;
    if (transport_node == 0 || page >= COHERENCE_PAGE_LIMIT)
        return SPACE_SHARE_DONE;
    thread->questions = digest == thread->asked_digest ? thread->questions + 1 : 0;
    thread->asked_digest = digest;
    if (thread->questions < FRUITLESS_QUESTIONS)
        return space_share_ask((struct coherence_run){page, page + 1});
    thread->asked_digest = 0;
    return SPACE_SHARE_LATER;
}

void space_share_take_answer(enum space_share_answer answer)
{
    last_answer = answer;
    transport_progress_signal(&answered);
}

/* ---- What must stay at the origin ---- */

static struct space_pinned_range *pins;
static bool forbidden, files_forbidden;
atomic_bool space_share_has_files;

void space_share_pin(struct space_pinned_range *pin)
{
    pin->next = pins;
    pins = pin;
}

void space_share_unpin(const struct space_pinned_range *pin)
{
    struct space_pinned_range **link = &pins;
    while (*link != pin)
        link = &(*link)->next;
    *link = pin->next;
}

/* False if the address itself is pinned. */
static bool avoid_pins(struct coherence_mapping *part, uint64_t address)
{
    for (const struct space_pinned_range *pin = pins; pin; pin = pin->next) {
        for (const struct coherence_run *run = pin->runs; run < pin->runs + pin->count; run++) {
            if (run->end <= address / coherence_page_size)
                part->start = BASE_MAX(part->start, run->end * coherence_page_size);
            else if (run->first > address / coherence_page_size)
                part->end = BASE_MIN(part->end / coherence_page_size, run->first) * coherence_page_size;
            else
                return false;
        }
    }
    return true;
}

bool space_share_forbid(void)
{
    bool first = !forbidden;
    forbidden = true;
    return first;
}

void space_share_forbid_files(bool forbid)
{
    files_forbidden = forbid;
}

/* ---- Sharing ---- */

static int pagemap;
static uint64_t stack_top;
static struct coherence_run questions[JOB_MAX_NODES];
static uint64_t waiting_nodes;
static bool is_postponed;

void space_share_open(void)
{
    if (transport_node == 0)
        pagemap = freestanding_keep((int)freestanding_check(
            ARCH_RAW(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY), "read /proc/self/pagemap"));
}

void space_share_set_stack_top(uint64_t top)
{
    stack_top = top;
}

/* Returns how many pages have contents of their own. A tracked mapping's are entered in the table. */
static uint64_t find_own_pages(struct coherence_mapping mapping)
{
    struct coherence_run run = coherence_pages_of(mapping);
    bool of_file = mapping.flags & COHERENCE_FILE, enters = mapping.kind == COHERENCE_TRACKED;
    uint64_t found = 0;
    for (uint64_t first = run.first; first < run.end; first += LINUX_MAPS_BATCH) {
        bool own[LINUX_MAPS_BATCH];
        size_t count = BASE_MIN(run.end - first, LINUX_MAPS_BATCH);
        uint64_t place = (first * coherence_page_size + mapping.view_offset) / coherence_page_size;
        freestanding_check(linux_maps_own_pages(pagemap, place, count, of_file, own),
                           "read /proc/self/pagemap");
        for (size_t i = 0; i < count; i++) {
            found += own[i];
            /* Programs and libraries do not change, so it does not matter which of their pages were written.
             */
            if (enters && of_file && (own[i] || !mapping.file))
                coherence_table_entry(&coherence_node.table, first + i)->written = true;
            else if (enters && own[i])
                coherence_table_entry(&coherence_node.table, first + i)->right = COHERENCE_WRITE;
        }
    }
    return found;
}

bool space_share_has_own_pages(struct coherence_mapping mapping)
{
    return find_own_pages(mapping) > 0;
}

/* The stack's lowest page stays local, for the kernel to grow it from. */
static bool fit_stack(struct coherence_mapping *part, uint64_t address)
{
    struct rlimit limit = {0};
    ARCH_RAW(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    part->start = BASE_MAX(part->start, BASE_ROUND_DOWN(address, STACK_WINDOW));
    if (stack_top - part->start >= limit.rlim_cur)
        part->start = address;
    uint64_t below = part->start - coherence_page_size;
    if (stack_top - below > limit.rlim_cur)
        return false;
    /* This grows it. */
    linux_maps_can_read(below);
    return linux_maps_covers(below, part->end);
}

/* Beyond the file's end a thread comes home for its SIGBUS. */
static bool fit_file(struct coherence_mapping *part, uint64_t address)
{
    if (part->file) {
        if (files_forbidden)
            return false;
        space_share_has_files = true;
    }
    if (!linux_maps_can_read(address))
        return false;
    uint64_t readable = address;
    for (uint64_t next = part->end - coherence_page_size; next > readable;
         next = BASE_ROUND_DOWN(readable + (part->end - readable) / 2, coherence_page_size)) {
        if (linux_maps_can_read(next))
            readable = next;
        else
            part->end = next;
    }
    return true;
}

static bool make_view(struct coherence_mapping *part, uint64_t address)
{
    /* The borders of the kernel's mappings are not known. */
    while (!space_view_make(part)) {
        if (part->end - part->start == coherence_page_size)
            return false;
        part->start = address - BASE_ROUND_DOWN((address - part->start) / 2, coherence_page_size);
        part->end = address + BASE_ROUND_UP((part->end - address) / 2, coherence_page_size);
    }
    return true;
}

static bool prepare(struct coherence_mapping *part, uint64_t address)
{
    if (((part->flags & COHERENCE_STACK) && !fit_stack(part, address)) ||
        ((part->flags & COHERENCE_FILE) && !fit_file(part, address)))
        return false;
    part->kind = (part->flags & COHERENCE_FILE) && !(part->protection & PROT_WRITE) ? COHERENCE_CONSTANT
                                                                                    : COHERENCE_TRACKED;
    if (part->kind == COHERENCE_CONSTANT)
        return true;
    if ((part->flags & COHERENCE_FILE) && !make_view(part, address))
        return false;
    /* First, or another thread could fill a page after we have looked at it. */
    (part->view_offset ? coherence_pages_map : coherence_pages_track)(*part);
    find_own_pages(*part);
    coherence_pages_adopt(*part);
    return true;
}

/* `part` is the local mapping at `address`, and is cut down to what was dealt with. */
static enum space_share_answer share_around(struct coherence_mapping *part, uint64_t address)
{
    if (!(part->protection & (PROT_READ | PROT_WRITE)))
        return SPACE_SHARE_DONE;
    if (forbidden && (!(part->flags & COHERENCE_FILE) || (part->protection & PROT_WRITE)))
        return SPACE_SHARE_NEVER;
    if (!avoid_pins(part, address))
        return SPACE_SHARE_LATER;
    struct coherence_mapping window = *part;
    window.start = BASE_MAX(part->start, BASE_ROUND_DOWN(address, WINDOW));
    window.end = BASE_MIN(part->end, BASE_ROUND_DOWN(address, WINDOW) + WINDOW);
    if (!prepare(&window, address))
        return SPACE_SHARE_DONE;
    *part = window;
    space_order_record(*part);
    for (unsigned node = 1; node < transport_node_count; node++)
        space_order_send(node, SPACE_ORDER_MAP, *part);
    return SPACE_SHARE_DONE;
}

static void answer(unsigned node)
{
    uint64_t address = questions[node].first * coherence_page_size,
             end = questions[node].end * coherence_page_size;
    enum space_share_answer worst = SPACE_SHARE_DONE;
    transport_link_gather();
    for (const struct coherence_mapping *next;
         address < end && (next = coherence_map_from(&coherence_mappings, address)) && next->start < end;) {
        struct coherence_mapping part = *next;
        if (part.kind == COHERENCE_LOCAL) {
            enum space_share_answer found = share_around(&part, BASE_MAX(address, part.start));
            worst = BASE_MAX(worst, found);
        }
        address = part.end;
    }
    space_order_send(node, SPACE_ORDER_ANSWER, (struct coherence_mapping){.flags = worst});
    transport_link_flush();
}

void space_share_postpone(bool postponed)
{
    is_postponed = postponed;
    for (; waiting_nodes && !postponed; waiting_nodes &= waiting_nodes - 1)
        answer((unsigned)__builtin_ctzll(waiting_nodes));
}

void space_share_take_question(unsigned node, struct coherence_run run)
{
    questions[node] = run;
    waiting_nodes |= UINT64_C(1) << node;
    space_share_postpone(is_postponed);
}
