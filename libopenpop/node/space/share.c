#include "node/space/share.h"

#include "common/arch/syscall.h"
#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/coherence/pages.h"
#include "node/linux/maps.h"
#include "node/space/mirror.h"
#include "node/space/view.h"
#include "node/transport/progress.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* What one request shares. More would save round trips, but scanning its page tables would take longer. */
#define WINDOW (UINT64_C(64) << 20)
/* The main stack must be grown before it is shared, so it goes in smaller steps. */
#define STACK_WINDOW (UINT64_C(256) << 10)
/* For one instruction. The origin may withdraw the memory each time before its page has arrived. */
#define MOST_REQUESTS 8

/* ---- The node that asks ---- */

static struct freestanding_lock asking; /* a node has one request at a time */
static _Atomic uint32_t answered;
static enum space_share_answer last_answer;

static bool is_known(struct coherence_run run)
{
    for (const struct coherence_mapping *mapping; run.first < run.end;
         run.first = coherence_pages_of(*mapping).end)
        if (!(mapping = coherence_mapping_of(run.first)))
            return false;
    return true;
}

static enum space_share_answer ask(struct coherence_run run)
{
    if (transport_node == 0)
        return SPACE_SHARE_DONE;
    freestanding_lock(&asking);
    transport_progress_lock();
    bool known = is_known(run);
    uint32_t seen = atomic_load_explicit(&answered, memory_order_relaxed);
    if (!known)
        transport_link_send(0, TRANSPORT_SHARE, &run, sizeof run, NULL, 0);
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
    if (coherence_count_repeat(&thread->unshared, digest) < MOST_REQUESTS)
        return ask((struct coherence_run){page, page + 1});
    thread->unshared.digest = 0;
    return SPACE_SHARE_LATER;
}

void space_prefetch(uintptr_t first, uintptr_t last, enum coherence_right right)
{
    struct coherence_run run = {BASE_MIN(first / coherence_page_size, COHERENCE_PAGE_LIMIT),
                                BASE_MIN(last / coherence_page_size + 1, COHERENCE_PAGE_LIMIT)};
    ask(run);
    coherence_prefetch(run, right);
}

static void on_answer(const struct transport_message *message)
{
    const uint64_t *answer = message->body;
    transport_progress_require(message, message->from == 0 && *answer <= SPACE_SHARE_NEVER);
    last_answer = (enum space_share_answer)(*answer);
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

/* Narrows `part` around the address. False if the address itself is pinned. */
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

/* ---- The origin ---- */

static int pagemap;
static uint64_t stack_top;
static struct coherence_run requests[JOB_MAX_NODES];
static struct job_nodes waiting_nodes;
static bool is_postponed;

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
            /* The files of programs and libraries do not change, so all their pages may count as written. */
            if (enters && of_file && (own[i] || !mapping.file))
                coherence_table_entry(&coherence_table, first + i)->written = true;
            else if (enters && own[i])
                coherence_table_entry(&coherence_table, first + i)->right = COHERENCE_WRITE;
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
    ARCH_SYSCALL(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    part->start = BASE_MAX(part->start, BASE_ROUND_DOWN(address, STACK_WINDOW));
    if (stack_top - part->start >= limit.rlim_cur)
        part->start = address;
    uint64_t below = part->start - coherence_page_size;
    if (stack_top - below > limit.rlim_cur)
        return false;
    /* Reading it makes the kernel grow the stack. */
    linux_maps_can_read(below);
    return linux_maps_covers(below, part->end);
}

/* Only pages within the file are shared. A thread that touches another migrates home and gets its SIGBUS. */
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
    /* The part may span several of the kernel's mappings, whose borders are not known, so it is halved. */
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
    /* Tracking comes first, or another thread could fill a page after the scan has passed it. */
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
    transport_progress_include_all();
    if (!prepare(&window, address))
        return SPACE_SHARE_DONE;
    *part = window;
    space_mirror_share(*part);
    return SPACE_SHARE_DONE;
}

static void answer(unsigned node)
{
    uint64_t address = requests[node].first * coherence_page_size,
             end = requests[node].end * coherence_page_size;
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
    space_mirror_add_sharer(node, requests[node].first * coherence_page_size, end);
    transport_link_send(node, TRANSPORT_SHARE_DONE, &(uint64_t){worst}, sizeof(uint64_t), NULL, 0);
    transport_link_flush();
}

void space_share_postpone(bool postponed)
{
    is_postponed = postponed;
    if (postponed)
        return;
    JOB_NODES_FOR_EACH (node, &waiting_nodes) {
        answer(node);
        job_nodes_remove(&waiting_nodes, node);
    }
}

static void on_request(const struct transport_message *message)
{
    const struct coherence_run *run = message->body;
    transport_progress_require(message, transport_node == 0 && coherence_run_is_valid(*run));
    requests[message->from] = *run;
    if (is_postponed)
        job_nodes_add(&waiting_nodes, message->from);
    else
        answer(message->from);
}

void space_share_open(void)
{
    transport_progress_handle(TRANSPORT_SHARE, sizeof(struct coherence_run), on_request);
    transport_progress_handle(TRANSPORT_SHARE_DONE, sizeof(uint64_t), on_answer);
    if (transport_node == 0)
        pagemap = freestanding_keep((int)freestanding_check(
            ARCH_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY), "read /proc/self/pagemap"));
}
