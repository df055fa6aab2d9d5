/* synthesize FILE FAULTS [SEED [PAGES]]: writes the trace of an imaginary job of four nodes. Half of the
 * faults fall on a few hot pages, and the rest anywhere among PAGES, which lie in heap blocks that come and
 * go. */
#include "support/random.h"
#include "tools/trace/handmade.h"

#define NODES 4
#define PAGE UINT64_C(4096)
#define HOT_PAGES 16
#define BLOCK_PAGES 256
#define FAULTS_IN_REGION 1000
#define FAULT_NS UINT64_C(30000)
#define CODE UINT64_C(0x555555554000)
#define CODE_SIZE 0x10000
#define HEAP UINT64_C(0x7f0000000000)

static uint64_t seed, now;

static struct trace_head head_of(enum trace_kind kind, unsigned node, unsigned flags)
{
    return (struct trace_head){.kind = kind, .node = (uint16_t)node, .flags = (uint16_t)flags, .time = now};
}

static void add_block(struct handmade *trace, uint64_t block)
{
    union {
        struct trace_memory memory;
        uint64_t room[sizeof(struct trace_memory) / 8 + 1];
    } record = {.memory = {.head = head_of(TRACE_MEMORY, 0, 0),
                           .address = HEAP + block * BLOCK_PAGES * PAGE,
                           .size = BLOCK_PAGES * PAGE,
                           .use = TRACE_HEAP,
                           .caller_count = 1}};
    record.memory.callers[0] = CODE + 16 * (block % 100 + 1);
    handmade_add(trace, &record, sizeof record, NULL);
}

static void add_fault(struct handmade *trace, uint64_t pages, uint64_t region, uint32_t phase)
{
    uint64_t dice = unit_random(&seed);
    unsigned node = dice % NODES;
    now += FAULT_NS;
    HANDMADE_ADD(trace, trace_fault, NULL,
                 .head = head_of(TRACE_FAULT, node, TRACE_FAULT_AGAIN | (dice & 4 ? TRACE_FAULT_WRITE : 0)),
                 .ns = FAULT_NS - (dice >> 8) % 10000,
                 .address =
                     HEAP + unit_random(&seed) % (dice & 8 ? HOT_PAGES : pages) * PAGE + (dice >> 48) % PAGE,
                 .code = region + (dice >> 32) % 256, .region = region, .thread = node, .phase = phase);
}

static void add_region(struct handmade *trace, uint64_t pages, uint32_t phase, uint64_t faults)
{
    uint64_t region = CODE + 256 * (unit_random(&seed) % 40 + 1), ns = faults * FAULT_NS;
    while (faults-- > 0)
        add_fault(trace, pages, region, phase);
    for (unsigned node = 0; node < NODES; node++) {
        HANDMADE_ADD(trace, trace_share, NULL, .head = head_of(TRACE_SHARE, node, 0), .ns = ns,
                     .barrier_ns = ns / 8 * node, .region = region, .thread = node, .domain = node,
                     .level = 1);
        HANDMADE_ADD(trace, trace_share_total, NULL, .head = head_of(TRACE_SHARE_TOTAL, node, 0),
                     .region = region, .calls = 1, .ns = ns, .barriers = 1, .barrier_ns = ns / 8 * node,
                     .thread = node, .domain = node, .level = 1);
    }
    HANDMADE_ADD(trace, trace_region, NULL, .head = head_of(TRACE_REGION, 0, 0), .ns = ns, .region = region,
                 .nodes = (1U << NODES) - 1, .team_size = NODES, .level = 1, .phase = phase);
    HANDMADE_ADD(trace, trace_region_total, NULL, .head = head_of(TRACE_REGION_TOTAL, 0, 0), .region = region,
                 .calls = 1, .timed_calls = 1, .ns = ns, .nodes = (1U << NODES) - 1, .team_size = NODES,
                 .level = 1);
    add_block(trace, unit_random(&seed) % pages / BLOCK_PAGES);
}

int main(int argc, char **argv)
{
    seed = argc > 3 ? strtoull(argv[3], NULL, 0) : 1;
    uint64_t pages = argc > 4 ? strtoull(argv[4], NULL, 0) : 1 << 22;
    if (argc < 3 || pages == 0) {
        (void)fputs("usage: synthesize FILE FAULTS [SEED [PAGES]]\n", stderr);
        return 2;
    }
    struct handmade *trace = handmade_open(argv[1], NODES, "imaginary");
    HANDMADE_ADD(trace, trace_module, "/nonexistent/imaginary",
                 .head = head_of(TRACE_MODULE, 0, TRACE_MODULE_PROGRAM), .bias = CODE, .start = CODE,
                 .end = CODE + CODE_SIZE);
    for (uint64_t block = 0; block * BLOCK_PAGES < pages; block++)
        add_block(trace, block);
    uint32_t phase = 0;
    for (uint64_t left = strtoull(argv[2], NULL, 0), some; left > 0; left -= some) {
        some = left < FAULTS_IN_REGION ? left : FAULTS_IN_REGION;
        add_region(trace, pages, ++phase, some);
    }
    HANDMADE_ADD(trace, trace_head, NULL, .kind = TRACE_END, .time = now);
    handmade_close(trace);
    return 0;
}
