/* Seeded random numbers, for tests with and without cmocka. Any thread. */
#ifndef OPENPOP_SUPPORT_RANDOM_H
#define OPENPOP_SUPPORT_RANDOM_H

#include <stdint.h>

/* splitmix64: the same sequence from a seed on every machine. */
static inline uint64_t unit_random(uint64_t *state)
{
    uint64_t z = (*state += UINT64_C(0x9e3779b97f4a7c15));
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

#endif
