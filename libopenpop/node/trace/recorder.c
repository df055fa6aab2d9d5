#include "node/trace/recorder.h"

#include "common/base/compiler.h"
#include "common/freestanding/freestanding.h"
#include "node/linux/maps.h"
#include "node/trace/writer.h"
#include "node/transport/progress.h"

#include <string.h>

/* A thread may record this many heap blocks of each size class in a burst, and a few more at each tick.
 * Finding the callers of one takes a few microseconds. */
#define BLOCKS_AT_ONCE 4096
#define BLOCKS_A_TICK 16
#define MEDIUM_BLOCK (1U << 10)
#define LARGE_BLOCK (64U << 10)
#define MARKS (1U << 20)

/* One for each thread slot. */
struct buffer {
    uint64_t address, code, stack; /* of the last trap */
    bool in_call;
    uint32_t tick;
    uint32_t blocks[3]; /* recorded, less those earned */
    struct trace_log log;
};

_Atomic bool trace_is_enabled;

static struct buffer *buffers[THREAD_MAX_SLOTS];
static _Atomic bool has_new_code;
/* By hash, the blocks of which this node has made a record. Only their releases are worth one. */
static _Atomic bool marks[MARKS];

unsigned trace_host_domain(unsigned domain)
{
    if (domain < thread_launch.domain_count && thread_launch.domains[domain].node == transport_node)
        return domain;
    for (domain = 0;
         domain + 1 < thread_launch.domain_count && thread_launch.domains[domain].node != transport_node;)
        domain++;
    return domain;
}

static struct buffer *buffer_of(const struct thread *thread)
{
    struct buffer **buffer = &buffers[thread->slot];
    if (BASE_UNLIKELY(!*buffer)) {
        *buffer = freestanding_map(sizeof **buffer);
        trace_log_register(&(*buffer)->log);
    }
    return *buffer;
}

static void put_now(const struct thread *thread, struct trace_head *record)
{
    trace_log_put(&buffer_of(thread)->log, record, record->kind == TRACE_START ? 0 : trace_host_now());
}

/* ---- Faults, migrations and mappings ---- */

void trace_note_trap(struct thread *thread, const siginfo_t *info, const struct arch_context *context,
                     bool is_call)
{
    struct buffer *buffer = buffer_of(thread);
    bool inside = thread_is_in_library(thread, context);
    if (info->si_code > 0)
        buffer->address = is_call ? 0 : (uintptr_t)info->si_addr;
    if (!inside) {
        buffer->code = arch_context_pc(context);
        buffer->stack = arch_context_sp(context);
        buffer->in_call = is_call;
    }
}

/* With the lock of the page's shard. */
static uint64_t present_word(uint64_t address)
{
    const struct coherence_mapping *mapping = coherence_map_at(&coherence_mappings, address);
    if (mapping && mapping->kind == COHERENCE_LOCAL)
        return address % sizeof(uint64_t) == 0 && linux_maps_can_read(address) ? *(const uint64_t *)address
                                                                               : 0;
    if (address % sizeof(uint64_t) || !mapping || mapping->kind != COHERENCE_TRACKED ||
        !(mapping->protection & PROT_READ))
        return 0;
    const struct coherence_page *page =
        coherence_table_entry(&coherence_table, address / coherence_page_size);
    return page->right != COHERENCE_NONE && !page->busy ? *(const uint64_t *)address : 0;
}

/* Reads the program's memory without faulting: 0 unless the page is on this node. */
static uint64_t word_at(uint64_t address)
{
    const struct coherence_shard *shard = coherence_shard_of(address / coherence_page_size);
    coherence_shard_lock(shard);
    uint64_t word = present_word(address);
    coherence_shard_unlock(shard);
    return word;
}

static void on_wait(struct coherence_thread *waiter, uint64_t page, enum coherence_right right,
                    enum coherence_wait kind, uint64_t ns)
{
    struct thread *thread = (void *)((char *)waiter - offsetof(struct thread, coherence));
    const struct buffer *buffer = buffer_of(thread);
    bool exact = buffer->address / coherence_page_size == page;
    struct trace_fault fault = {TRACE_HEAD(TRACE_FAULT, trace_fault), .ns = ns,
                                .address = exact ? buffer->address : page * coherence_page_size,
                                .code = buffer->code, .caller = word_at(buffer->stack)};
    fault.head.flags = (right == COHERENCE_WRITE ? TRACE_FAULT_WRITE : 0) |
                       (kind != COHERENCE_WAIT_FIRST ? TRACE_FAULT_AGAIN : 0) |
                       (kind == COHERENCE_WAIT_TURN ? TRACE_FAULT_TURN : 0) |
                       (buffer->in_call || !exact ? TRACE_FAULT_SYSTEM : 0);
    if (kind == COHERENCE_WAIT_PLANNED) {
        fault = (struct trace_fault){TRACE_HEAD(TRACE_FAULT, trace_fault), .ns = ns};
        fault.head.flags = TRACE_FAULT_PLANNED;
    }
    trace_timing_locate(&thread->timing, &fault);
    put_now(thread, &fault.head);
}

static void enable(void)
{
    if (trace_is_enabled)
        return;
    trace_measure_clock();
    coherence_on_wait = on_wait;
    trace_is_enabled = true;
}

void trace_open(void)
{
    trace_writer_open(enable);
}

static enum trace_cause cause_of(const struct thread *thread, unsigned node,
                                 enum thread_migration_reason reason)
{
    if (reason == THREAD_FOR_WORK && node != thread->assigned_node)
        return TRACE_NODE_LOCAL;
    if (reason == THREAD_FOR_WORK)
        return thread->assigned_node == thread->migration.assigned_node ? TRACE_RETURN : TRACE_ASSIGNED;
    return reason == THREAD_FOR_CALL    ? TRACE_SYSTEM_CALL
           : reason == THREAD_FOR_FAULT ? TRACE_HOME_MEMORY
                                        : TRACE_SIGNAL;
}

const struct trace_timing *trace_note_departure(struct thread *thread, const struct arch_context *context,
                                                unsigned node, enum thread_migration_reason reason)
{
    struct trace_fault where = {0};
    long arguments[ARCH_SYSCALL_ARGUMENTS];
    trace_timing_locate(&thread->timing, &where);
    struct trace_migration migration = {
        TRACE_HEAD(TRACE_MIGRATION, trace_migration),
        .code = arch_context_pc(context),
        .region = where.head.flags & TRACE_FAULT_OUTSIDE ? 0 : where.region,
        .thread = where.thread,
        .to = (uint16_t)node,
        .cause = cause_of(thread, node, reason),
        .detail = reason == THREAD_FOR_CALL ? (uint64_t)arch_context_call(context, arguments) : 0};
    trace_timing_suspend(&thread->timing, &buffer_of(thread)->log, migration.cause == TRACE_ASSIGNED);
    put_now(thread, &migration.head);
    return &thread->timing;
}

void trace_note_arrival(struct thread *thread)
{
    thread->timing = thread->migration.timing;
    trace_timing_resume(&thread->timing, &buffer_of(thread)->log);
}

static void put_release(const struct thread *thread, enum trace_use use, uint64_t address, uint64_t size)
{
    struct trace_release release = {TRACE_HEAD(TRACE_RELEASE, trace_release), .address = address,
                                    .size = size, .use = use};
    put_now(thread, &release.head);
}

static void put_mapping(const struct thread *thread, uint64_t address, uint64_t size)
{
    union {
        struct trace_memory record;
        uint64_t room[sizeof(struct trace_memory) / sizeof(uint64_t) + 1];
    } whole = {.record = {.head = {.kind = TRACE_MEMORY, .size = sizeof whole},
                          .address = address,
                          .size = size,
                          .thread = thread->timing.thread,
                          .use = TRACE_MAPPING}};
    whole.record.callers[0] = word_at(buffer_of(thread)->stack);
    whole.record.caller_count = whole.record.callers[0] != 0;
    put_now(thread, &whole.record.head);
}

long trace_note_mapping(struct thread *thread, long number, const long arguments[ARCH_SYSCALL_ARGUMENTS],
                        long result)
{
    if (!trace_is_enabled || arch_syscall_failed(result))
        return result;
    if (number == SYS_munmap || number == SYS_mremap)
        put_release(thread, TRACE_MAPPING, (uint64_t)arguments[0], (uint64_t)arguments[1]);
    if (number == SYS_mmap || number == SYS_mremap)
        put_mapping(thread, (uint64_t)result, (uint64_t)arguments[number == SYS_mmap ? 1 : 2]);
    if (number == SYS_mmap && (arguments[2] & PROT_EXEC))
        has_new_code = true;
    return result;
}

/* ---- Calls from the runtime. A thread may fault or migrate until it has copied its arguments. ---- */

/* Not entry_run: this is too short to be counted as time outside the program. */
static void run_inside(void (*function)(void *), void *argument)
{
    struct thread *thread = thread_self();
    if (!thread_in_job)
        return;
    arch_call_on_stack(function, argument, thread_stack_top(thread));
    if (atomic_load_explicit(&thread->interrupted, memory_order_relaxed))
        thread_take_deferred_signal();
}

struct origin_call {
    void (*function)(void *);
    void *argument;
    bool done;
};

static void call_if_at_origin(void *argument)
{
    struct origin_call *call = argument;
    if (transport_node != 0)
        return;
    call->function(call->argument);
    call->done = true;
}

/* The thread may migrate again between going home and reaching the private stack, and then tries again. */
static void run_at_origin(void (*function)(void *), void *argument)
{
    struct origin_call call = {function, argument, false};
    for (run_inside(call_if_at_origin, &call); !call.done && thread_in_job;
         run_inside(call_if_at_origin, &call))
        arch_trap(ARCH_TRAP_NUMBER, 0, 0, 0);
}

/* A wrapper's trace is written late, and its start must be the first record. So until then only the thread
 * that has put the start may put more. */
static const struct thread *starter;

static bool may_put(void)
{
    return trace_is_enabled || thread_self() == starter;
}

static void put_inside(void *argument)
{
    struct thread *thread = thread_self();
    union trace_room room;
    memcpy(&room, argument, ((const struct trace_head *)argument)->size);
    if (room.record.head.kind == TRACE_START)
        starter = thread;
    if (room.record.head.kind == TRACE_MEMORY) {
        room.record.memory.thread = thread->timing.thread;
        marks[trace_hash(room.record.memory.address) % MARKS] = true;
    }
    put_now(thread, &room.record.head);
}

/* The origin's records are written first, so the start must be among them. */
static void put(struct trace_head *record)
{
    (record->kind == TRACE_START ? run_at_origin : run_inside)(put_inside, record);
}

/* Thread-local data lie at the top of a stack, and another mapping may follow without a gap. */
static void put_stack(struct thread *thread, uint64_t within)
{
    struct trace_memory stack = {TRACE_HEAD(TRACE_MEMORY, trace_memory), .thread = thread->timing.thread,
                                 .use = TRACE_STACK};
    uint64_t top = thread->thread_pointer > within
                       ? BASE_ROUND_UP(thread->thread_pointer + 1, coherence_page_size)
                       : UINT64_MAX;
    transport_progress_lock();
    const struct coherence_mapping *mapping = coherence_map_at(&coherence_mappings, within);
    stack.address = mapping ? mapping->start : 0;
    stack.size = mapping ? BASE_MIN(mapping->end, top) - mapping->start : 0;
    transport_progress_unlock();
    thread->timing.has_recorded_stack = true;
    if (stack.size)
        put_now(thread, &stack.head);
}

struct step {
    struct trace_event event;
    enum trace_step step;
    unsigned wants;
};

static void step_inside(void *argument)
{
    struct thread *thread = thread_self();
    struct step copy = *(volatile struct step *)argument;
    unsigned wants = trace_timing_steps[copy.step](&thread->timing, &buffer_of(thread)->log, &copy.event);
    if (BASE_UNLIKELY(!thread->timing.has_recorded_stack) && thread->timing.depth > 0)
        put_stack(thread, (uintptr_t)argument);
    /* Listing the modules writes to the loader's pages, so it is done only where there is something to find.
     */
    wants &= ~TRACE_WANTS_MODULES;
    if (BASE_UNLIKELY(has_new_code) && copy.step == TRACE_FORK && atomic_exchange(&has_new_code, false))
        wants |= TRACE_WANTS_MODULES;
    if (wants)
        ((volatile struct step *)argument)->wants = wants;
}

static unsigned step(enum trace_step kind, const struct trace_event *event)
{
    struct step request = {.event = *event, .step = kind};
    run_inside(step_inside, &request);
    return request.wants;
}

static void release_inside(void *argument)
{
    if (may_put())
        put_release(thread_self(), TRACE_HEAP, (uintptr_t)argument, 0);
}

static void release_block(uint64_t address)
{
    _Atomic bool *mark = &marks[trace_hash(address) % MARKS];
    if (BASE_LIKELY(!atomic_load_explicit(mark, memory_order_relaxed)))
        return;
    *mark = false;
    run_inside(release_inside, (void *)address);
}

struct block {
    uint64_t size;
    bool wanted;
};

/* Half of the ring is kept for faults. */
static void wants_block_inside(void *argument)
{
    if (!may_put())
        return;
    volatile struct block *block = argument;
    uint64_t size = block->size;
    struct buffer *buffer = buffer_of(thread_self());
    uint32_t ticks = trace_tick() - buffer->tick,
             *count = &buffer->blocks[(size >= MEDIUM_BLOCK) + (size >= LARGE_BLOCK)];
    buffer->tick += ticks;
    for (unsigned i = 0; ticks && i < BASE_COUNT(buffer->blocks); i++)
        buffer->blocks[i] -= (uint32_t)BASE_MIN(buffer->blocks[i], (uint64_t)ticks * BLOCKS_A_TICK);
    /* While nothing empties the ring, an interpreter's small blocks must not crowd out its arrays. */
    size_t spared = TRACE_RING_SIZE / 2;
    if (!trace_is_enabled && size < LARGE_BLOCK)
        spared = size < MEDIUM_BLOCK ? TRACE_RING_SIZE / 8 * 7 : TRACE_RING_SIZE / 4 * 3;
    if (*count >= BLOCKS_AT_ONCE || trace_log_room(&buffer->log) < spared) {
        trace_add(&buffer->log.losses[TRACE_THINNED_BLOCKS], 1);
        return;
    }
    ++*count;
    block->wanted = true;
}

static bool wants_block(uint64_t address, uint64_t size)
{
    struct block block = {.size = size};
    /* Another node may have freed the last block at this address. */
    release_block(address);
    run_inside(wants_block_inside, &block);
    return block.wanted;
}

static void start_inside(void *file)
{
    trace_writer_start(*(int *)file);
}

/* Only the origin has the descriptor. */
static void start(int file)
{
    run_at_origin(start_inside, &file);
}

const struct trace_recorder trace_job_recorder = {.start = start,
                                                  .put = put,
                                                  .step = step,
                                                  .change_of = trace_change_of,
                                                  .wants_block = wants_block,
                                                  .release_block = release_block};
