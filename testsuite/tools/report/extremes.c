/* extremes FILE: writes a trace with the most nodes, the longest times, dropped records, a mapping that loses
 * a part, and no end. */
#include "tools/trace/handmade.h"

#define CODE 0x400000
#define MAPPING 0x7f0000000000
#define PAGE 4096

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    struct handmade *trace = handmade_open(argv[1], TRACE_MAX_NODES, "");
    HANDMADE_ADD(trace, trace_module, "/nonexistent/gone",
                 .head = {.kind = TRACE_MODULE, .flags = TRACE_MODULE_PROGRAM}, .bias = CODE, .start = CODE,
                 .end = CODE + PAGE);
    union {
        struct trace_memory memory;
        uint64_t room[sizeof(struct trace_memory) / 8 + 1];
    } mapping = {.memory = {.head = {.kind = TRACE_MEMORY, .time = 1},
                            .address = MAPPING,
                            .size = 3 * PAGE,
                            .use = TRACE_MAPPING,
                            .caller_count = 1}};
    mapping.memory.callers[0] = CODE + 0x100;
    handmade_add(trace, &mapping, sizeof mapping, NULL);
    HANDMADE_ADD(trace, trace_release, NULL, .head = {.kind = TRACE_RELEASE, .time = 2},
                 .address = MAPPING + PAGE, .size = PAGE, .use = TRACE_MAPPING);
    for (uint16_t node = 0; node < TRACE_MAX_NODES; node++) {
        /* One on the page that is gone, and one on the page after it. */
        for (uint64_t page = 1; page <= 2; page++)
            HANDMADE_ADD(trace, trace_fault, NULL,
                         .head = {.kind = TRACE_FAULT,
                                  .node = node,
                                  .flags = UINT16_MAX & ~TRACE_FAULT_PLANNED,
                                  .time = TRACE_MAX_NS},
                         .ns = TRACE_MAX_NS, .address = MAPPING + page * PAGE, .code = UINT64_MAX,
                         .thread = TRACE_MAX_THREADS - 1);
        HANDMADE_ADD(trace, trace_share_total, NULL, .head = {.kind = TRACE_SHARE_TOTAL, .node = node},
                     .region = CODE, .barrier_ns = TRACE_MAX_NS, .thread = node, .domain = node, .level = 1);
    }
    HANDMADE_ADD(trace, trace_region_total, NULL, .head.kind = TRACE_REGION_TOTAL, .region = CODE,
                 .team_size = 1, .level = 1);
    HANDMADE_ADD(trace, trace_dropped, NULL, .head.kind = TRACE_DROPPED, .faults = 1000, .others = 6);
    HANDMADE_ADD(trace, trace_dropped, NULL, .head = {.kind = TRACE_DROPPED, .node = 1}, .faults = 234,
                 .thinned_blocks = 78);
    handmade_close(trace);
    return 0;
}
