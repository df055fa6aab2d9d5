/* A range cut into consecutive parts in proportion to weights. Pure; any thread. */
#ifndef OPENPOP_LOOP_WEIGHTED_H
#define OPENPOP_LOOP_WEIGHTED_H

#include "runtime/loop/range.h"

/* The part of `whole` for one of several takers in a row: `before` is the sum of the weights ahead of it, and
 * `total`, not 0, the sum of all. The parts tile `whole`, each is within one iteration of its exact share,
 * and a weight of 0 gets nothing. */
struct loop_range loop_weighted_part(struct loop_range whole, uint64_t before, uint64_t weight,
                                     uint64_t total);

#endif
