#include "sched/trial.h"

#include "base/compiler.h"

#define MS 1e6

/* Two turns of a competing process at their longest. Meetings further apart cost nothing. */
#define COARSE_NS (25 * MS)
/* Another way may cost a long loop dear, so those must be a small part of the recent past. */
#define MOST_COARSE_SHARE 0.25
#define MEMORY_NS (4000 * MS)
#define WINDOW_NS (48 * MS)
#define WINDOW_MEETINGS 12
/* A way takes over if it leads by this much in two rounds. */
#define MARGIN 1.08
/* The rest after a trial doubles each time. */
#define FIRST_REST_NS (1000 * MS)
#define MOST_DOUBLINGS 5U

static bool is_fine_grained(struct sched_trial *trial, double took_ns)
{
    double kept = MEMORY_NS / (MEMORY_NS + took_ns);
    trial->fine_ns = trial->fine_ns * kept + (took_ns < COARSE_NS ? took_ns : 0);
    trial->coarse_ns = trial->coarse_ns * kept + (took_ns < COARSE_NS ? 0 : took_ns);
    return trial->coarse_ns < MOST_COARSE_SHARE * (trial->fine_ns + trial->coarse_ns);
}

static enum sched_way following(enum sched_way way)
{
    return (enum sched_way)((way + 1) % SCHED_WAYS);
}

static enum sched_way leader(const struct sched_trial *trial)
{
    enum sched_way found = trial->best;
    for (enum sched_way way = following(trial->best); way != trial->best; way = following(way))
        if (trial->leads[way] > (found == trial->best ? MARGIN : trial->leads[found]))
            found = way;
    return found;
}

/* A round is a window of the best way so far, and one of each that may still beat it. */
static enum sched_way after_window(struct sched_trial *trial, double rate)
{
    enum sched_way way = trial->way;
    trial->rates[way] = rate;
    double lead = rate / trial->rates[trial->best];
    trial->leads[way] = trial->confirming ? BASE_MIN(trial->leads[way], lead) : lead;
    do
        way = following(way);
    while (way != trial->best && trial->confirming && trial->leads[way] <= MARGIN);
    if (way != trial->best)
        return way;
    trial->confirming = !trial->confirming && leader(trial) != trial->best;
    if (!trial->confirming) {
        trial->best = leader(trial);
        trial->trying = false;
        trial->rest_ns = FIRST_REST_NS * (1U << BASE_MIN(trial->trials, MOST_DOUBLINGS));
        trial->trials++;
    }
    return trial->best;
}

bool sched_trial_meet(struct sched_trial *trial, uint64_t took_ns)
{
    enum sched_way before = trial->way;
    trial->rest_ns -= (double)took_ns;
    trial->window_ns += (double)took_ns;
    trial->window_meetings++;
    if (!is_fine_grained(trial, (double)took_ns)) {
        trial->trying = trial->confirming = false;
        trial->way = SCHED_WAY_BY_SPEED;
    } else if (trial->window_ns < WINDOW_NS || trial->window_meetings < WINDOW_MEETINGS) {
        return false;
    } else if (trial->trying) {
        trial->way = after_window(trial, 1e9 * trial->window_meetings / trial->window_ns);
    } else {
        trial->trying = trial->rest_ns <= 0;
        trial->way = trial->best;
    }
    trial->window_ns = trial->window_meetings = 0;
    return trial->way != before;
}
