#include "runtime/loop/chunks.h"

uint64_t loop_guided_chunks(uint64_t count, uint64_t chunk, unsigned threads)
{
    struct loop_guided_cursor cursor = {0};
    struct loop_range range;
    loop_guided_chunk(&cursor, count, chunk, threads, UINT64_MAX, &range);
    return cursor.ticket;
}
