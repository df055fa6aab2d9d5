#include "sched/chunks.h"

uint64_t sched_guided_tickets(uint64_t count, uint64_t chunk, unsigned threads)
{
    struct sched_guided_cursor cursor = {0};
    struct sched_range range;
    sched_guided_chunk(&cursor, count, chunk, threads, UINT64_MAX, &range);
    return cursor.ticket;
}
