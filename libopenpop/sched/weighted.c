#include "sched/weighted.h"

static uint64_t boundary(struct sched_range whole, uint64_t before, uint64_t total)
{
    unsigned __int128 scaled = (unsigned __int128)sched_range_size(whole) * before + total / 2;
    return whole.begin + (uint64_t)(scaled / total);
}

struct sched_range sched_weighted_part(struct sched_range whole, uint64_t before, uint64_t weight,
                                       uint64_t total)
{
    return (struct sched_range){boundary(whole, before, total), boundary(whole, before + weight, total)};
}
