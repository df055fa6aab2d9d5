#include "runtime/policy/trial.h"

#include "common/base/compiler.h"

#define MS 1e6

/* Two of the longest time slices of a competing process. Barriers further apart than this cost nothing. */
#define COARSE_NS (25 * MS)
/* A wrong strategy would slow a long loop badly, so trials run only if such loops have lately been rare. */
#define MOST_COARSE_SHARE 0.25
#define MEMORY_NS (4000 * MS)
#define WINDOW_NS (48 * MS)
#define WINDOW_BARRIERS 12
/* A strategy takes over if it leads by this much in two rounds. */
#define MARGIN 1.08
/* The rest after a trial doubles each time. */
#define FIRST_REST_NS (1000 * MS)
#define MOST_DOUBLINGS 5U
/* The spin detector needs some 100 us, which costs too much if threads spin this often. */
#define COSTLY_SPIN_PERIOD_NS (0.5 * MS)

static bool is_fine_grained(struct policy_trial *trial, struct policy_barrier barrier)
{
    double took_ns = (double)barrier.took_ns;
    bool fine = took_ns < COARSE_NS * (barrier.spins + 1);
    double kept = MEMORY_NS / (MEMORY_NS + took_ns);
    trial->fine_ns = trial->fine_ns * kept + (fine ? took_ns : 0);
    trial->coarse_ns = trial->coarse_ns * kept + (fine ? 0 : took_ns);
    trial->spins = trial->spins * kept + barrier.spins;
    return trial->coarse_ns < MOST_COARSE_SHARE * (trial->fine_ns + trial->coarse_ns);
}

static enum policy_strategy following(enum policy_strategy strategy)
{
    return (enum policy_strategy)((strategy + 1) % POLICY_STRATEGIES);
}

static enum policy_strategy leader(const struct policy_trial *trial)
{
    enum policy_strategy found = trial->best;
    for (enum policy_strategy strategy = following(trial->best); strategy != trial->best;
         strategy = following(strategy))
        if (trial->leads[strategy] > (found == trial->best ? MARGIN : trial->leads[found]))
            found = strategy;
    return found;
}

static void rest(struct policy_trial *trial)
{
    trial->trying = trial->confirming = false;
    trial->rest_ns = FIRST_REST_NS * (1U << BASE_MIN(trial->rests, MOST_DOUBLINGS));
    trial->rests++;
}

/* A round is a window of the best strategy so far, and one of each that may still beat it. */
static enum policy_strategy after_window(struct policy_trial *trial, double rate)
{
    enum policy_strategy strategy = trial->strategy;
    trial->rates[strategy] = rate;
    double lead = rate / trial->rates[trial->best];
    trial->leads[strategy] = trial->confirming ? BASE_MIN(trial->leads[strategy], lead) : lead;
    do
        strategy = following(strategy);
    while (strategy != trial->best && trial->confirming && trial->leads[strategy] <= MARGIN);
    if (strategy != trial->best)
        return strategy;
    trial->confirming = !trial->confirming && leader(trial) != trial->best;
    if (!trial->confirming) {
        trial->best = leader(trial);
        rest(trial);
        trial->trials++;
    }
    return trial->best;
}

/* A window should hold whole steps of the program, so it ends at the barrier where it began. If that one does
 * not come again, it ends after three times as long. */
static bool ends_window(const struct policy_trial *trial, const void *site)
{
    unsigned times = site == trial->window_site ? 1 : 3;
    return trial->window_ns >= times * WINDOW_NS && trial->window_barriers >= times * WINDOW_BARRIERS;
}

bool policy_trial_meet(struct policy_trial *trial, struct policy_barrier barrier)
{
    enum policy_strategy before = trial->strategy;
    trial->rest_ns -= (double)barrier.took_ns;
    trial->window_ns += (double)barrier.took_ns;
    trial->window_barriers++;
    if (!is_fine_grained(trial, barrier)) {
        /* The strategy on trial may itself have held the threads up. */
        if (trial->trying)
            rest(trial);
        trial->strategy = POLICY_BY_CPU_SPEED;
    } else if (!ends_window(trial, barrier.site)) {
        return false;
    } else if (trial->trying) {
        trial->strategy = after_window(trial, 1e9 * trial->window_barriers / trial->window_ns);
    } else {
        trial->trying = trial->rest_ns <= 0;
        trial->strategy = trial->best;
    }
    trial->window_ns = trial->window_barriers = 0;
    trial->window_site = barrier.site;
    return trial->strategy != before;
}

bool policy_trial_regrets_sharing(const struct policy_trial *trial)
{
    return trial->best != POLICY_BY_CPU_SPEED ||
           trial->spins * COSTLY_SPIN_PERIOD_NS > trial->fine_ns + trial->coarse_ns;
}
