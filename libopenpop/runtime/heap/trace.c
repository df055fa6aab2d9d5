/* Turns the program's calls of malloc and free into events. */
#include "runtime/events/events.h"
#include "runtime/heap/entries.h"

bool openpop_private_trace_open(void)
{
    return events_are_wanted(EVENTS_ALLOCATE);
}

void *openpop_private_trace_block(void *block, size_t size, const void *caller)
{
    if (block)
        events_emit(EVENTS_ALLOCATE, NULL, caller, &(union events_detail){.block = {block, size}});
    return block;
}

void *openpop_private_trace_release(void *block)
{
    if (block)
        events_emit(EVENTS_FREE, NULL, NULL, &(union events_detail){.block.start = block});
    return block;
}
