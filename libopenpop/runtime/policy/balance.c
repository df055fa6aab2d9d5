#include "runtime/policy/balance.h"

#include <string.h>

#include "common/base/compiler.h"

/* Speeds this close are taken for equal. */
#define NOISE 1.15
/* An empty core gets the next thread unless a busy one is this much better: sharing costs switches. */
#define SHARING_PENALTY 1.1
/* The search stops at this efficiency. */
#define CLOSE_ENOUGH 0.9
#define LEAST_GAIN 1.1

/* Gives the cores within noise of `top` their mean speed. Returns the highest speed below them, or 0. */
static double level_from(double *speeds, unsigned cores, double top)
{
    double sum = 0;
    unsigned count = 0;
    double next = 0;
    for (unsigned i = 0; i < cores; i++) {
        if (speeds[i] < top / NOISE) {
            next = BASE_MAX(next, speeds[i]);
        } else if (speeds[i] <= top) {
            sum += speeds[i];
            count++;
        }
    }
    for (unsigned i = 0; i < cores; i++)
        if (speeds[i] >= top / NOISE && speeds[i] <= top)
            speeds[i] = sum / count;
    return next;
}

bool policy_balance_level(double *speeds, unsigned cores)
{
    double top = 0;
    for (unsigned i = 0; i < cores; i++)
        top = BASE_MAX(top, speeds[i]);
    unsigned levels = 0;
    for (; top > 0; levels++)
        top = level_from(speeds, cores, top);
    return levels > 1;
}

static unsigned next_core(const double *speeds, unsigned cores, const unsigned *threads)
{
    unsigned best = 0;
    double least = 0;
    for (unsigned i = 0; i < cores && threads[0] > 0; i++) {
        double cost = (threads[i] + 1) / speeds[i] * (threads[i] > 0 ? SHARING_PENALTY : 1);
        if (i == 0 || cost < least) {
            least = cost;
            best = i;
        }
    }
    return best;
}

void policy_balance_distribute(const double *speeds, unsigned cores, unsigned size, unsigned *threads)
{
    memset(threads, 0, cores * sizeof *threads);
    for (unsigned thread = 0; thread < size; thread++)
        threads[next_core(speeds, cores, threads)]++;
}

/* Adds threads one by one. A size is a candidate only if the next thread would lengthen the loop. Other sizes
 * give equal cores unequal loads, and noise would decide among them. */
static struct policy_balance search(const double *speeds, unsigned cores, double total, unsigned *threads)
{
    memset(threads, 0, cores * sizeof *threads);
    struct policy_balance best = {0};
    double longest = 0;
    for (unsigned size = 0;; size++) {
        unsigned core = next_core(speeds, cores, threads);
        double time = ++threads[core] / speeds[core];
        bool full = threads[core] > POLICY_MAX_THREADS_A_CORE;
        if (size > 0 && (time > longest || full) && size / (longest * total) > best.efficiency)
            best = (struct policy_balance){.size = size, .efficiency = size / (longest * total)};
        if (full || best.efficiency >= CLOSE_ENOUGH)
            return best;
        longest = BASE_MAX(longest, time);
    }
}

struct policy_balance policy_balance_choose(const double *speeds, unsigned cores, unsigned *threads)
{
    double total = 0;
    double slowest = speeds[0];
    for (unsigned i = 0; i < cores; i++) {
        total += speeds[i];
        slowest = BASE_MIN(slowest, speeds[i]);
    }
    double plain = cores * slowest / total;
    struct policy_balance best = search(speeds, cores, total, threads);
    best.gain = best.efficiency / plain;
    if (best.gain < LEAST_GAIN)
        best = (struct policy_balance){cores, plain, 1};
    policy_balance_distribute(speeds, cores, best.size, threads);
    return best;
}
