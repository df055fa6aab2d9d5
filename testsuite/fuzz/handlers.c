/* The node library's message handlers, on one node of three, with the kernel and the link played by this
 * file. FUZZ_NODE says which node. A refusal does not end the process, and only the pages and mappings
 * start afresh with each input: so to repeat a failure, repeat the run. */
#include "fuzz/fuzz.h"

#include <linux/userfaultfd.h>
#include <setjmp.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/collective/futex.h"
#include "node/collective/node_local.h"
#include "node/collective/rpc.h"
#include "node/entry/join.h"
#include "node/process/clock.h"
#include "node/process/migrate.h"
#include "node/space/mirror.h"
#include "node/space/space.h"

enum {
    NODES = 3,
    PAGE = 4096,
    FIRST_PAGE = 0x500, /* of the shared memory: tracked, and then constant */
    PAGES = 12,
    TRACKED_PAGES = 9,
    THREADS = 3,
    REMEMBERED = 4,
    MOST_LEAVES = 256,
    VDSO_SIZE = 2 * PAGE,
    NODE_LOCAL_RANGE = 256 << 20
};

static struct tape tape;
static struct transport_link_events events;
static jmp_buf refusal;
static bool delivering, has_spoken;
static char *vdso;
static struct coherence_thread faulters[THREADS];
static struct coherence_message requests[REMEMBERED]; /* the last that this node sent */
static unsigned request_count;
static struct coherence_page *leaves[MOST_LEAVES];
static unsigned leaf_count;
static unsigned long taken[TRANSPORT_KINDS + 1], refused[TRANSPORT_KINDS + 1], verbs_taken[COHERENCE_VERBS];

/* ---- The kernel and the link ---- */

static bool is_shared(uintptr_t start, size_t size)
{
    for (uintptr_t at = start; at - start < size;) {
        const struct coherence_mapping *mapping = coherence_map_at(&coherence_mappings, at);
        if (!mapping)
            return false;
        at = mapping->end;
    }
    return true;
}

static void require_harmless(uintptr_t start, size_t size)
{
    REQUIRE(start + size >= start);
    REQUIRE(start + size <= FREESTANDING_MEMORY || start >= FREESTANDING_END);
    REQUIRE(start + size <= freestanding_own_start() || start >= freestanding_own_end());
}

static void read_all_of(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i += i + 64 < size ? 64 : 1)
        (void)((const volatile char *)bytes)[i];
}

static void play_ioctl(unsigned long request, void *argument)
{
    if (request == UFFDIO_COPY) {
        struct uffdio_copy *copy = argument;
        REQUIRE(is_shared(copy->dst, copy->len));
        read_all_of((const void *)copy->src, copy->len);
        copy->copy = (int64_t)copy->len;
    } else if (request == UFFDIO_ZEROPAGE) {
        struct uffdio_zeropage *zero = argument;
        REQUIRE(is_shared(zero->range.start, zero->range.len));
        zero->zeropage = (int64_t)zero->range.len;
    } else if (request == UFFDIO_WRITEPROTECT) {
        const struct uffdio_range *range = argument;
        REQUIRE(is_shared(range->start, range->len));
    }
}

long played_call(long number, long a, long b, long c, long d, long e, long f) __asm__("__wrap_arch_syscall");
long real_call(long number, long a, long b, long c, long d, long e, long f) __asm__("__real_arch_syscall");
long played_call(long number, long a, long b, long c, long d, long e, long f)
{
    switch (number) {
    case SYS_write:
        has_spoken = true;
        return delivering ? c : real_call(number, a, b, c, d, e, f);
    case SYS_exit_group:
        REQUIRE(delivering && has_spoken);
        longjmp(refusal, 1);
    case SYS_mmap:
        if (d & MAP_FIXED_NOREPLACE)
            return real_call(number, a, b, c, d, e, f);
        require_harmless(a, b);
        return a;
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
        require_harmless(a, b);
        return 0;
    case SYS_ioctl:
        play_ioctl(b, (void *)c);
        return 0;
    case SYS_clock_gettime:
        *(struct timespec *)b = (struct timespec){.tv_sec = 1 + (time_t)(taken[TRANSPORT_PAGE] / 4)};
        return 0;
    default:
        return 0;
    }
}

long played_spawn(void) __asm__("__wrap_arch_clone");
long played_spawn(void)
{
    return 1;
}

int played_open(const struct transport_stream *over, const struct job_launch *job, unsigned channel,
                const struct transport_link_events *given) __asm__("__wrap_transport_link_open");
int played_open(const struct transport_stream *over, const struct job_launch *job, unsigned channel,
                const struct transport_link_events *given)
{
    (void)over, (void)job, (void)channel;
    events = *given;
    return 0;
}

void played_send(unsigned channel, unsigned to, uint32_t kind, const void *head, size_t head_size,
                 const void *tail, size_t tail_size) __asm__("__wrap_transport_link_send_on");
void played_send(unsigned channel, unsigned to, uint32_t kind, const void *head, size_t head_size,
                 const void *tail, size_t tail_size)
{
    REQUIRE(channel == 0 && to < NODES && to != transport_node &&
            head_size + tail_size <= TRANSPORT_LINK_MAX_MESSAGE);
    read_all_of(head, head_size);
    if (kind != TRANSPORT_PAGE) {
        read_all_of(tail, tail_size);
        return;
    }
    REQUIRE(is_shared((uintptr_t)tail, tail_size) ||
            ((const struct coherence_message *)head)->verb == COHERENCE_RETURN); /* it may refuse a loan */
    const struct coherence_message *message = head;
    if (message->node == transport_node)
        requests[request_count++ % REMEMBERED] = *message;
}

/* ---- Messages ---- */

static void deliver(unsigned from, uint32_t kind, const void *head, size_t head_size, size_t size)
{
    /* Of exactly its size, for a sanitizer's sake. */
    static void *body;
    free(body);
    body = calloc(size ? size : 1, 1);
    REQUIRE(body);
    memcpy(body, head, BASE_MIN(head_size, size));
    refused[kind]++;
    events.deliver(&(struct transport_message){.from = from, .kind = kind, .size = size, .body = body});
    refused[kind]--;
    taken[kind]++;
}

static uint64_t any_page(void)
{
    return FIRST_PAGE - 1 + tape_below(&tape, PAGES + 2);
}

static uint64_t any_word(void)
{
    switch (tape_below(&tape, 8)) {
    case 0:
        return any_page();
    case 1:
        return any_page() * PAGE;
    case 2:
    case 3: {
        uint64_t border =
            FREESTANDING_NODE_LOCAL + (transport_node + tape_below(&tape, 2)) * (uint64_t)NODE_LOCAL_RANGE;
        return border + 4 * tape_below(&tape, 16) - 32;
    }
    case 4: {
        uint64_t low = tape_below(&tape, 4);
        return tape_below(&tape, 4) << 32 | low;
    }
    default:
        return tape_number(&tape);
    }
}

static void send_any(unsigned from)
{
    uint32_t kind = (uint32_t)tape_below(&tape, TRANSPORT_KINDS + 1);
    uint64_t words[6];
    for (size_t i = 0; i < BASE_COUNT(words); i++)
        words[i] = any_word();
    size_t size = tape_below(&tape, 4) ? 8 * tape_below(&tape, 7) : tape_below(&tape, 1024);
    thread_open(0)->asked = (unsigned)tape_below(&tape, NODES + 1);
    deliver(from, kind, words, sizeof words, size);
}

static void send_change(void)
{
    struct {
        uint64_t change;
        struct coherence_mapping mapping;
    } message = {.change = tape_below(&tape, SPACE_CHANGES)};
    const uint64_t forbidden[] = {freestanding_own_start(), FREESTANDING_MEMORY, FREESTANDING_END};
    size_t place = tape_below(&tape, 16);
    message.mapping.start = place < BASE_COUNT(forbidden) ? forbidden[place] - PAGE : any_page() * PAGE;
    message.mapping.end = message.mapping.start + tape_below(&tape, PAGES) * PAGE;
    message.mapping.protection = (int)tape_below(&tape, 4);
    message.mapping.kind = (uint32_t)tape_below(&tape, 4);
    tape_damage(&tape, &message, sizeof message);
    deliver(0, TRANSPORT_SPACE, &message, sizeof message, sizeof message);
}

/* A request of its own, or an answer to one of this node's. */
static struct coherence_message likely_page_message(unsigned from, bool answers)
{
    struct coherence_message message = {.node = (uint16_t)from, .page = any_page()};
    if (!answers && tape_below(&tape, 4) == 0) {
        message.verb = (uint8_t)(COHERENCE_LEND + tape_below(&tape, 3));
        message.run = (struct coherence_run){message.page, message.page + 1};
        message.to_write = (uint8_t)tape_below(&tape, 2);
        message.has_data =
            message.verb == COHERENCE_LEND || (message.verb == COHERENCE_RETURN && message.to_write);
        if (message.verb == COHERENCE_RETURN) {
            transport_progress_lock();
            coherence_lend(from, message.page, message.to_write ? COHERENCE_WRITE : COHERENCE_READ);
            transport_progress_unlock();
        }
        return message;
    }
    if (!answers || !request_count) {
        static const uint8_t verbs[] = {COHERENCE_ASK_READ, COHERENCE_ASK_WRITE, COHERENCE_INVALIDATE,
                                        COHERENCE_SUPPLY};
        message.verb = verbs[tape_below(&tape, BASE_COUNT(verbs))];
        message.run = message.asked =
            (struct coherence_run){message.page, message.page + 1 + tape_below(&tape, 3)};
        message.guess = (uint32_t)tape_below(&tape, 2);
        if (message.verb == COHERENCE_SUPPLY) {
            message.owner = (uint16_t)from;
            message.node = NODES - 1;
        }
        return message;
    }
    message = requests[(request_count - 1 - tape_below(&tape, BASE_MIN(request_count, 2))) % REMEMBERED];
    message.owner = (uint16_t)from;
    if (message.verb == COHERENCE_INVALIDATE) {
        message.verb = COHERENCE_INVALIDATED;
        return message;
    }
    message.verb = (uint8_t)(COHERENCE_GIVE_COPY + tape_below(&tape, 3));
    message.run =
        (struct coherence_run){message.page, tape_below(&tape, 2) ? message.page + 1 : message.asked.end};
    message.has_data = message.verb != COHERENCE_GIVE_UNTOUCHED && tape_below(&tape, 4);
    message.copies.words[0] = message.verb == COHERENCE_GIVE_OWNERSHIP
                                  ? tape_below(&tape, 1 << NODES) & ~(1U << transport_node)
                                  : 0;
    return message;
}

static void send_page(unsigned from, bool answers)
{
    struct coherence_message message = likely_page_message(from, answers);
    if (tape_below(&tape, 4) == 0)
        tape_damage(&tape, &message, sizeof message);
    uint64_t pages = message.has_data ? (message.run.end - message.run.first) % (2 * PAGES) : 0;
    deliver(from, TRANSPORT_PAGE, &message, sizeof message, sizeof message + pages * PAGE);
    verbs_taken[message.verb]++;
}

static void send_thread(unsigned from)
{
    static struct {
        struct thread_migration_header migration;
        struct arch_state state;
    } move;
    move.migration =
        (struct thread_migration_header){.slot = (uint32_t)tape_below(&tape, THREADS), .from = from};
    thread_open(move.migration.slot)->resident = tape_below(&tape, 8) == 1;
    tape_damage(&tape, &move.migration, sizeof move.migration);
    move.state.vector_size =
        tape_below(&tape, 2) ? ARCH_VECTOR_STATE_MAX + 1 - tape_below(&tape, 8) : tape_number(&tape);
    size_t size = (sizeof move.migration + arch_state_size(&move.state)) % (2 * sizeof move);
    deliver(from, TRANSPORT_MOVE, &move, sizeof move, size);
    /* The thread would wait for that time at home. */
    REQUIRE(transport_node != 0 || move.migration.departed / 4 < arch_now_ns());
}

static void send_vdso(void)
{
    static uint64_t image[VDSO_SIZE / sizeof(uint64_t)];
    const Elf64_Ehdr *real = (const void *)getauxval(AT_SYSINFO_EHDR);
    size_t size = real ? BASE_MIN(real->e_shoff + real->e_shnum * sizeof(Elf64_Shdr), sizeof image) : 0;
    memcpy(image, real ? (const void *)real : image + 1, size);
    tape_damage(&tape, image, sizeof(Elf64_Ehdr));
    tape_damage(&tape, image, PAGE / 4);
    if (real && real->e_shoff < size)
        tape_damage(&tape, (char *)image + real->e_shoff, size - real->e_shoff);
    deliver(0, TRANSPORT_VDSO, image, sizeof image, sizeof image);
}

static void fault(void)
{
    struct coherence_access *access = &faulters[tape_below(&tape, THREADS)].access;
    uint64_t page = FIRST_PAGE + tape_below(&tape, TRACKED_PAGES);
    if (access->waiting)
        return;
    coherence_protocol_resume(coherence_whole_node(), access, arch_now_ns());
    coherence_protocol_fault(coherence_whole_node(), access, page,
                             tape_below(&tape, 2) ? COHERENCE_WRITE : COHERENCE_READ, 0, arch_now_ns());
}

static void take_a_step(void)
{
    unsigned from = (transport_node + 1 + (unsigned)tape_below(&tape, NODES - 1)) % NODES;
    size_t choice = tape_below(&tape, 32);
    if (choice < 8)
        fault();
    else if (choice < 22)
        send_page(from, choice < 16);
    else if (choice < 29)
        send_any(from);
    else if (choice == 29 || transport_node == 0)
        send_thread(from);
    else if (choice == 30)
        send_change();
    else
        send_vdso();
}

/* ---- The node ---- */

static void *allocate_leaf(size_t size)
{
    REQUIRE(leaf_count < MOST_LEAVES);
    void *leaf = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(leaf != MAP_FAILED);
    return leaves[leaf_count++] = leaf;
}

static void open_node(void)
{
    const char *node = getenv("FUZZ_NODE");
    thread_launch = (struct job_launch){
        .node = node && *node == '1', .node_count = NODES, .hold_us = 100, .read_ahead = 8, .shard_count = 1};
    /* Between two pages that cannot be touched. */
    vdso = (char *)mmap(NULL, VDSO_SIZE + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    REQUIRE(mprotect(vdso, VDSO_SIZE, PROT_READ | PROT_WRITE) == 0);
    entry_join_open(PAGE,
                    (struct linux_mapping){.start = (uintptr_t)vdso, .end = (uintptr_t)vdso + VDSO_SIZE});
    coherence_table.allocate = allocate_leaf;
    for (uint32_t slot = 0; slot < THREADS; slot++)
        atomic_store(&thread_open(slot)->tid, transport_node == 0);
}

static void forget_pages(void)
{
    while (leaf_count > 0)
        munmap(leaves[--leaf_count], COHERENCE_LEAF_PAGES * sizeof **leaves);
    memset((void *)coherence_table.leaves, 0, sizeof coherence_table.leaves);
    memset(&coherence_whole_node()->deferred_count, 0,
           sizeof(struct coherence_protocol) - offsetof(struct coherence_protocol, deferred_count));
    memset(faulters, 0, sizeof faulters);
    request_count = 0;
    coherence_mappings.count = 0;
    uint64_t border = (uint64_t)(FIRST_PAGE + TRACKED_PAGES) * PAGE;
    coherence_record(&coherence_mappings, (struct coherence_mapping){.start = (uint64_t)FIRST_PAGE * PAGE,
                                                                     .end = border,
                                                                     .protection = PROT_READ | PROT_WRITE,
                                                                     .kind = COHERENCE_TRACKED});
    coherence_record(&coherence_mappings,
                     (struct coherence_mapping){.start = border,
                                                .end = (uint64_t)(FIRST_PAGE + PAGES) * PAGE,
                                                .protection = PROT_READ,
                                                .kind = COHERENCE_CONSTANT});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!vdso)
        open_node();
    tape = (struct tape){bytes, bytes + BASE_MIN(size, 512)};
    forget_pages();
    delivering = true;
    /* A refusal comes before any change, so the node could go on. */
    while (tape_has_more(&tape)) {
        has_spoken = false;
        if (setjmp(refusal) == 0)
            take_a_step();
    }
    return 0;
}

void fuzz_check_reach(void)
{
    static const enum transport_kind everywhere[] = {
        TRANSPORT_PAGE,     TRANSPORT_MOVE, TRANSPORT_REPLY, TRANSPORT_POST,           TRANSPORT_CLAIM,
        TRANSPORT_COUNTERS, TRANSPORT_TIME, TRANSPORT_USAGE, TRANSPORT_FORCE_MIGRATION};
    for (unsigned kind = 0; kind <= TRANSPORT_KINDS; kind++) {
        printf("kind %u: %lu taken, %lu refused\n", kind, taken[kind], refused[kind]);
        REQUIRE(refused[kind]);
    }
    for (size_t i = 0; i < BASE_COUNT(everywhere); i++)
        REQUIRE(taken[everywhere[i]]);
    REQUIRE(transport_node == 0 ? taken[TRANSPORT_FUTEX] && taken[TRANSPORT_RELEASE] && taken[TRANSPORT_SHARE]
                                : taken[TRANSPORT_SPACE] && taken[TRANSPORT_MIGRATE_HOME]);
    for (unsigned verb = 0; verb < COHERENCE_VERBS; verb++)
        REQUIRE(verbs_taken[verb]);
}
