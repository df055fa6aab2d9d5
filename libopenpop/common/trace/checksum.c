#include "common/trace/checksum.h"

#define POLYNOMIAL 0xedb88320U

/* remainders[n][byte] is that of the byte followed by n zeros, so that eight bytes take one step. */
static uint32_t remainders[8][256];

static void fill_remainders(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (unsigned bit = 0; bit < 8 * 8; bit++) {
            remainder = remainder >> 1 ^ (remainder & 1 ? POLYNOMIAL : 0);
            remainders[bit / 8][byte] = remainder;
        }
    }
}

uint32_t trace_checksum(const void *bytes, size_t size)
{
    if (!remainders[0][1])
        fill_remainders();
    const uint8_t *at = bytes;
    uint32_t sum = UINT32_MAX;
    for (; size >= 8; size -= 8, at += 8) {
        uint64_t word;
        __builtin_memcpy(&word, at, sizeof word);
        word ^= sum;
        sum = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++)
            sum ^= remainders[7 - i][(uint8_t)(word >> 8 * i)];
    }
    for (; size > 0; size--)
        sum = sum >> 8 ^ remainders[0][(uint8_t)(sum ^ *at++)];
    return ~sum;
}

struct trace_header trace_make_header(uint32_t version)
{
    struct trace_header header = {.magic = TRACE_MAGIC, .version = version};
    header.checksum = trace_checksum(&header, offsetof(struct trace_header, checksum));
    return header;
}

struct trace_block trace_make_block(uint32_t sequence, const void *records, uint32_t size)
{
    struct trace_block block = {
        .sequence = sequence, .size = size, .records_checksum = trace_checksum(records, size)};
    block.checksum = trace_checksum(&block, offsetof(struct trace_block, checksum));
    return block;
}
