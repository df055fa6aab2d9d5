/* turns FILE: writes a trace in which two nodes update their own words of one page by turns, with a barrier
 * between. After its first turn, node 1 is given the page to write as soon as it reads. */
#include "tools/trace/handmade.h"

#define CODE 0x400000
#define DATA 0x7f0000000000
#define TURNS 200
#define FAULT_NS 30000

static void add_fault(struct handmade *trace, uint32_t turn, uint16_t flags)
{
    static uint64_t time;
    uint16_t node = turn % 2;
    time += FAULT_NS;
    HANDMADE_ADD(
        trace, trace_fault, NULL,
        .head = {.kind = TRACE_FAULT, .node = node, .flags = flags | TRACE_FAULT_AGAIN, .time = time},
        .ns = FAULT_NS, .address = DATA + 8 * node, .code = CODE, .region = CODE, .thread = node,
        .phase = turn);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    struct handmade *trace = handmade_open(argv[1], 2, "");
    for (uint32_t turn = 0; turn < TURNS; turn++) {
        add_fault(trace, turn, 0);
        if (turn % 2 == 0 || turn == 1)
            add_fault(trace, turn, TRACE_FAULT_WRITE);
    }
    handmade_close(trace);
    return 0;
}
