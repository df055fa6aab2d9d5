#include "runtime/loop/batch.h"

#include "common/base/compiler.h"

/* A batch is at most this fraction of the domain's fair share of what is left. People choose dynamic for
 * uneven iterations, and `taken` is out of date, so the margin is wide. */
#define NEAR_FRACTION 32
#define FAR_FRACTION 8
/* The last tickets of each thread, which a pool near the counter takes singly. */
#define NEAR_TAIL 2

uint64_t loop_dynamic_batch(uint64_t tickets, uint64_t taken, unsigned domain_threads, unsigned team_threads,
                            bool remote)
{
    uint64_t share = (tickets - BASE_MIN(taken, tickets)) / team_threads;
    uint64_t each = remote ? BASE_MIN(share / FAR_FRACTION, LOOP_BATCH_FAR)
                           : BASE_MIN(share / NEAR_FRACTION, LOOP_BATCH_NEAR);
    if (each > 0)
        return each * domain_threads;
    /* The tail. One ticket a thread still saves visits, and delays the end by about one chunk at worst. */
    return share >= (remote ? 1 : NEAR_TAIL) ? domain_threads : 1;
}
