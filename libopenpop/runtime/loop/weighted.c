#include "runtime/loop/weighted.h"

static uint64_t boundary(struct loop_range whole, uint64_t before, uint64_t total)
{
    unsigned __int128 scaled = (unsigned __int128)loop_range_size(whole) * before + total / 2;
    return whole.begin + (uint64_t)(scaled / total);
}

struct loop_range loop_weighted_part(struct loop_range whole, uint64_t before, uint64_t weight,
                                     uint64_t total)
{
    return (struct loop_range){boundary(whole, before, total), boundary(whole, before + weight, total)};
}
